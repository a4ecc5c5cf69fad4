package registry

import (
	"context"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-ml/slipway/internal/fault"
)

// PushOptions are optional.
type PushOptions struct {
	// Base is an image that shares layers with this one, and that the caller
	// was admitted to read. They are mounted if it lies under the platform's address.
	Base string
	// MountFrom names an image that has a layer, or is empty. It wins over Base.
	MountFrom func(layer v1.Hash) (imageRef string)
	// Sent is told, from several goroutines, of each run of layer bytes that is uploaded.
	Sent func(layer v1.Hash, n int)
}

// Push writes an image to a repository under the platform's address, sending
// only the blobs that it lacks, and returns REPOSITORY@DIGEST. The tag is made
// from the digest, so it never moves, and pushing again does nothing.
func (c *Client) Push(ctx context.Context, repositoryName string, img v1.Image, o PushOptions) (string, error) {
	parsed, err := name.NewRepository(repositoryName)
	repo, _, own := c.ownRepository(parsed)
	if err != nil || !own {
		return "", fault.Permanent(fault.Forbidden, "%q is not a repository under registry.address", withoutLogin(repositoryName))
	}
	raw, err := img.RawManifest()
	if err != nil {
		return "", err
	}
	digest, err := img.Digest()
	if err != nil {
		return "", err
	}
	mediaType, err := img.MediaType()
	if err != nil {
		return "", err
	}
	// Not sha256-HEX, which the distribution specification keeps for referrers.
	tag := "image-" + digest.Hex
	done, err := repo.holds(ctx, tag, raw)
	if err != nil {
		return "", err
	}
	if !done {
		if err := repo.pushBlobs(ctx, img, func(layer v1.Hash) string {
			if o.MountFrom != nil {
				if from := c.mountSource(o.MountFrom(layer)); from != "" {
					return from
				}
			}
			return c.mountSource(o.Base)
		}, o.Sent); err != nil {
			return "", err
		}
		if err := repo.putManifest(ctx, tag, mediaType, raw); err != nil {
			return "", err
		}
	}
	return repositoryName + "@" + digest.String(), nil
}

// mountSource never offers a path from another registry: here, the same path
// may be another namespace's, and the platform's credentials can read it.
func (c *Client) mountSource(base string) string {
	if ref, err := parseReference(base); err == nil {
		if repo, _, own := c.ownRepository(ref.Context()); own {
			return repo.name.RepositoryStr()
		}
	}
	return ""
}

func (r repository) pushBlobs(ctx context.Context, img v1.Image, mountFrom func(v1.Hash) string, sent func(v1.Hash, int)) error {
	m, err := img.Manifest()
	if err != nil {
		return err
	}
	config, err := img.RawConfigFile()
	if err != nil {
		return err
	}
	uploads := []upload{bytesUpload(config)}
	seen := map[v1.Hash]bool{}
	for _, desc := range m.Layers {
		if seen[desc.Digest] || !desc.MediaType.IsDistributable() {
			continue
		}
		seen[desc.Digest] = true
		layer, err := img.LayerByDigest(desc.Digest)
		if err != nil {
			return err
		}
		open := func() (io.ReadCloser, error) {
			body, err := layer.Compressed()
			if err != nil || sent == nil {
				return body, err
			}
			return readCloser{io.TeeReader(body, tally(func(n int) { sent(desc.Digest, n) })), body}, nil
		}
		uploads = append(uploads, upload{digest: desc.Digest.String(), size: desc.Size, open: open, mountFrom: mountFrom(desc.Digest)})
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelism)
	for _, u := range uploads {
		group.Go(func() error { return r.ensureBlob(ctx, u) })
	}
	return group.Wait()
}

type tally func(n int)

func (t tally) Write(p []byte) (int, error) {
	t(len(p))
	return len(p), nil
}

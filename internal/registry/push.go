package registry

import (
	"cmp"
	"context"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"
)

// PushOptions are optional.
type PushOptions struct {
	// Base is an image that shares layers with this one. They are mounted if it lies
	// in the same registry, and the repository's namespace may read it.
	Base string
	// MountFrom names an image that has a layer, or is empty. It wins over Base.
	MountFrom func(layer v1.Hash) (imageRef string)
	// Sent is told, from several goroutines, of each run of layer bytes that is uploaded.
	Sent func(layer v1.Hash, n int)
}

// Push writes an image to a repository under the platform's address, or to that of
// [Logins], sending only the blobs that it lacks, and returns REPOSITORY@DIGEST. The
// tag is made from the digest, so it never moves, and pushing again does nothing.
func (c *Client) Push(ctx context.Context, repositoryName string, img v1.Image, o PushOptions) (string, error) {
	repo, err := c.writable(repositoryName)
	if err != nil {
		return "", err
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
		mountFrom := func(layer v1.Hash) (from string) {
			if o.MountFrom != nil {
				from = c.mountSource(repo, o.MountFrom(layer))
			}
			return cmp.Or(from, c.mountSource(repo, o.Base))
		}
		if err := repo.pushBlobs(ctx, img, mountFrom, o.Sent); err != nil {
			return "", err
		}
		if err := repo.putManifest(ctx, tag, mediaType, raw); err != nil {
			return "", err
		}
	}
	return cmp.Or(repo.pulledAs, repositoryName) + "@" + digest.String(), nil
}

// mountSource returns the path from which target may mount an image's layers, or "".
// The platform's credentials can read any path in its registry, so there the source must
// be one that target's namespace may read. Elsewhere the registry judges the tenant's login.
func (c *Client) mountSource(target repository, imageRef string) string {
	ref, err := parseReference(imageRef)
	if err != nil {
		return ""
	}
	from, path, own := c.find(ref.Context())
	if !sameHost(from.name.RegistryStr(), target.name.RegistryStr()) || from.name.RepositoryStr() == target.name.RepositoryStr() {
		return ""
	}
	_, targetPath, targetOwn := c.find(target.name)
	if !c.asUser && (own != targetOwn || own && !c.naming.readable(c.naming.owner(targetPath), path)) {
		return ""
	}
	return from.name.RepositoryStr()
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

package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry/verify"
)

const (
	listingType types.MediaType = "application/vnd.slipway.listing.v1+json"
	contentType types.MediaType = "application/octet-stream"
	emptyType   types.MediaType = "application/vnd.oci.empty.v1+json"

	maxListingBytes = 256 << 20
)

// Artifacts is one namespace's repository of listings and uploaded files.
type Artifacts struct {
	name string
	repo repository
}

// Artifacts returns a namespace's artifact repository.
func (c *Client) Artifacts(namespace string) *Artifacts {
	path := c.naming.path(namespace, artifactsName)
	return &Artifacts{name: c.direct.text + "/" + path, repo: c.ownRepository(path)}
}

// OpenArtifacts reaches an artifact repository as [OpenAsUser] does.
func OpenArtifacts(repositoryName string, plainHTTP bool) (*Artifacts, error) {
	at, err := parseAddress(repositoryName)
	if err == nil && at.prefix == "" {
		err = fmt.Errorf("%q has no path", repositoryName)
	}
	if err != nil {
		return nil, fault.Permanent(fault.InvalidRequest, "not a repository: %w", err)
	}
	host, path, _ := strings.Cut(at.text, "/")
	var plain []string
	if plainHTTP {
		plain = []string{host}
	}
	c, err := OpenAsUser(host, plain, nil)
	if err != nil {
		return nil, err
	}
	return &Artifacts{name: repositoryName, repo: c.ownRepository(path)}, nil
}

// Repository is the repository's full name, at the address that processes and Jobs use.
func (a *Artifacts) Repository() string { return a.name }

func checkDigests(digests ...string) error {
	for _, digest := range digests {
		if !verify.IsDigest(digest) {
			return fault.Permanent(fault.InvalidRequest, "%.100q is not a digest: write sha256: and 64 lower-case hex digits", digest)
		}
	}
	return nil
}

// Missing returns, in their order, the digests of which the repository has no blob.
func (a *Artifacts) Missing(ctx context.Context, digests []string) ([]string, error) {
	stats, err := a.stat(ctx, digests)
	if err != nil {
		return nil, err
	}
	var missing []string
	for i, stat := range stats {
		if !stat.exists {
			missing = append(missing, digests[i])
		}
	}
	return missing, nil
}

type blobStat struct {
	exists bool
	size   int64
}

func (a *Artifacts) stat(ctx context.Context, digests []string) ([]blobStat, error) {
	if err := checkDigests(digests...); err != nil {
		return nil, err
	}
	stats := make([]blobStat, len(digests))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelism)
	for i, digest := range digests {
		group.Go(func() (err error) {
			stats[i].size, stats[i].exists, err = a.repo.statBlob(ctx, digest)
			return err
		})
	}
	return stats, group.Wait()
}

// PutBlob streams a blob. Content of another size or digest is refused with ChecksumMismatch.
func (a *Artifacts) PutBlob(ctx context.Context, digest string, size int64, r io.Reader) error {
	if err := checkDigests(digest); err != nil {
		return err
	}
	return a.repo.putBlob(ctx, upload{digest: digest, size: size, open: func() (io.ReadCloser, error) { return io.NopCloser(r), nil }})
}

// OpenBlob reads length bytes from offset, or fewer if the blob ends first. The caller checks them.
func (a *Artifacts) OpenBlob(ctx context.Context, digest string, offset, length int64) (io.ReadCloser, error) {
	if err := checkDigests(digest); err != nil {
		return nil, err
	}
	if offset < 0 || length <= 0 || offset+length < 0 {
		return nil, fault.Permanent(fault.InvalidSource, "%d bytes from %d is not a range of a blob", length, offset)
	}
	body, err := a.repo.openBlob(ctx, digest, offset, length)
	if errors.Is(err, errNoBlob) {
		return nil, a.absent(digest)
	}
	return body, err
}

func (a *Artifacts) absent(digest string) error {
	return fault.Permanent(fault.SourceNotFound, "%s is not in %s: upload the files to this namespace again", digest, a.name)
}

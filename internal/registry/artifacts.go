package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry/verify"
	"github.com/slipway-ml/slipway/internal/source"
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

// PutListing stores a listing and returns its digest. It is tagged and refers to
// its files' blobs, so that the registry's garbage collection keeps them all.
func (a *Artifacts) PutListing(ctx context.Context, listing source.Listing) (string, error) {
	data := listing.Encode()
	blob := bytesUpload(data)
	tag := "listing-" + strings.TrimPrefix(blob.digest, "sha256:")
	if ok, err := a.repo.hasWritten(ctx, tag); err != nil {
		return "", err
	} else if ok {
		return blob.digest, nil
	}
	if len(data) > maxListingBytes {
		return "", fault.Permanent(fault.LimitExceeded, "the list of %d files is larger than 256 MiB: use an archive", len(listing.Files))
	}
	if err := listing.Sorted().Validate(); err != nil {
		return "", err
	}
	contents, err := a.describeContents(ctx, listing)
	if err != nil {
		return "", err
	}
	config := bytesUpload([]byte("{}"))
	raw, err := json.Marshal(v1.Manifest{
		SchemaVersion: 2,
		MediaType:     types.OCIManifestSchema1,
		ArtifactType:  string(listingType),
		Config:        describe(emptyType, config.digest, config.size),
		Layers:        append([]v1.Descriptor{describe(listingType, blob.digest, blob.size)}, contents...),
	})
	if err != nil {
		return "", err
	}
	if len(raw) > maxManifestBytes {
		return "", fault.Permanent(fault.LimitExceeded, "%d blobs are more than a registry's manifest can list: use an archive", len(contents))
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return a.repo.ensureBlob(groupCtx, config) })
	group.Go(func() error { return a.repo.ensureBlob(groupCtx, blob) })
	if err := group.Wait(); err != nil {
		return "", err
	}
	if err := a.repo.putManifest(ctx, tag, types.OCIManifestSchema1, raw); err != nil {
		return "", err
	}
	return blob.digest, nil
}

func describe(mediaType types.MediaType, digest string, size int64) v1.Descriptor {
	algorithm, hex, _ := strings.Cut(digest, ":")
	return v1.Descriptor{MediaType: mediaType, Digest: v1.Hash{Algorithm: algorithm, Hex: hex}, Size: size}
}

// describeContents checks that every file lies within a blob that exists.
func (a *Artifacts) describeContents(ctx context.Context, listing source.Listing) ([]v1.Descriptor, error) {
	var digests []string
	for _, file := range listing.Files {
		if file.Blob != "" {
			digests = append(digests, file.Blob)
		}
	}
	slices.Sort(digests)
	digests = slices.Compact(digests)
	stats, err := a.stat(ctx, digests)
	if err != nil {
		return nil, err
	}
	for _, file := range listing.Files {
		i, ok := slices.BinarySearch(digests, file.Blob)
		switch {
		case !ok:
		case !stats[i].exists:
			return nil, fmt.Errorf("%s: %w", file.Path, a.absent(file.Blob))
		case file.Offset < 0 || file.Size > stats[i].size-file.Offset:
			return nil, fault.Permanent(fault.InvalidSource, "%s lies outside its blob %s: upload the files again", file.Path, file.Blob)
		}
	}
	contents := make([]v1.Descriptor, len(digests))
	for i, digest := range digests {
		contents[i] = describe(contentType, digest, stats[i].size)
	}
	return contents, nil
}

// Listing reads a listing, and checks it against its digest.
func (a *Artifacts) Listing(ctx context.Context, digest string) (source.Listing, error) {
	if err := checkDigests(digest); err != nil {
		return source.Listing{}, err
	}
	body, err := a.repo.openBlob(ctx, digest, 0, -1)
	if errors.Is(err, errNoBlob) {
		err = a.absent(digest)
	}
	if err != nil {
		return source.Listing{}, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, maxListingBytes+1))
	if err != nil {
		return source.Listing{}, err
	}
	if len(data) > maxListingBytes {
		return source.Listing{}, fault.Permanent(fault.InvalidSource, "%s is too large to be a listing: use the URI that `slipway upload` printed", digest)
	}
	if got := verify.Digest(data); got != digest {
		return source.Listing{}, fault.Permanent(fault.ChecksumMismatch, "the listing in %s is damaged: expected %s, got %s", a.name, digest, got)
	}
	return source.Decode(data)
}

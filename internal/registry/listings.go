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

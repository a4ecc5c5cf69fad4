package upload

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

const (
	parallelBlobs = 4
	// digestsPerQuery keeps each question small enough for one HTTP request.
	digestsPerQuery = 1000
)

// Destination is a namespace's artifact repository, reached directly or through the API.
type Destination interface {
	Missing(ctx context.Context, digests []string) ([]string, error)
	PutBlob(ctx context.Context, digest string, size int64, r io.Reader) error
	PutListing(ctx context.Context, listing source.Listing) (digest string, err error)
}

// URI is what a document calls the upload with this listing.
func URI(listingDigest string) string { return "upload://" + listingDigest }

// Send uploads the blobs that the destination lacks, then the listing. Progress,
// which may be nil, counts those blobs' bytes, and is never called concurrently.
func (b *Bundle) Send(ctx context.Context, to Destination, progress func(done, total int64)) (uri string, err error) {
	missing, err := b.missing(ctx, to)
	if err != nil {
		return "", err
	}
	var mu sync.Mutex
	var done, total int64
	for _, bl := range missing {
		total += bl.size
	}
	advance := func(n int) {
		mu.Lock()
		defer mu.Unlock()
		if done += int64(n); progress != nil {
			progress(done, total)
		}
	}
	advance(0)

	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelBlobs)
	for _, bl := range missing {
		group.Go(func() error {
			if err := groupCtx.Err(); err != nil {
				return err
			}
			content := &blobReader{bundle: b, files: bl.files, advance: advance}
			err := to.PutBlob(groupCtx, bl.digest, bl.size, content)
			// The destination only knows that the body broke off.
			if cause := content.finish(); cause != nil {
				return cause
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	digest, err := to.PutListing(ctx, b.Listing)
	if err != nil {
		return "", err
	}
	if want := b.Listing.Digest(); digest != want {
		return "", fault.Permanent(fault.ChecksumMismatch, "the server stored the listing %s as %s: use the same version of Slipway on both sides", want, digest)
	}
	return URI(digest), nil
}

func (b *Bundle) missing(ctx context.Context, to Destination) ([]blob, error) {
	unsent := make(map[string]blob, len(b.blobs))
	var digests []string
	for _, bl := range b.blobs {
		if _, twice := unsent[bl.digest]; !twice {
			unsent[bl.digest] = bl
			digests = append(digests, bl.digest)
		}
	}
	var missing []blob
	for query := range slices.Chunk(digests, digestsPerQuery) {
		answer, err := to.Missing(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, digest := range answer {
			if bl, ok := unsent[digest]; ok {
				missing = append(missing, bl)
				delete(unsent, digest)
			}
		}
	}
	return missing, nil
}

// blobReader reads a blob's files, with one open at a time.
type blobReader struct {
	bundle  *Bundle
	advance func(n int)

	// An HTTP transport may still be reading after its request has returned.
	mu      sync.Mutex
	files   []*source.File
	current *localFile
	err     error
}

// Read fills p across files, so that tiny files do not make tiny packets.
func (r *blobReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var filled int
	for filled < len(p) && len(r.files) > 0 && r.err == nil {
		if r.current == nil {
			r.current, r.err = r.bundle.open(r.files[0])
			continue
		}
		n, err := r.current.Read(p[filled:])
		filled += n
		if errors.Is(err, io.EOF) {
			r.current.Close()
			r.current, r.files = nil, r.files[1:]
		} else {
			r.err = err
		}
	}
	switch {
	case r.err != nil:
		return 0, r.err
	case filled == 0 && len(r.files) == 0:
		return 0, io.EOF
	}
	r.advance(filled)
	return filled, nil
}

// finish ends the reading, and returns what went wrong with the files.
func (r *blobReader) finish() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current != nil {
		r.current.Close()
	}
	r.current, r.files = nil, nil
	return r.err
}

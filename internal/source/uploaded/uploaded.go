// Package uploaded reads upload://sha256:HEX: files that a client put in a
// namespace's artifact repository. HEX is the digest of their listing.
package uploaded

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/registry/verify"
	"github.com/slipway-ml/slipway/internal/source"
)

type uploads struct {
	artifacts *registry.Artifacts
	packs     packCache
}

// New returns the source for one artifact repository.
func New(artifacts *registry.Artifacts) source.Source { return &uploads{artifacts: artifacts} }

func (u *uploads) Resolve(ctx context.Context, uri string) (source.Listing, error) {
	digest, ok := strings.CutPrefix(uri, "upload://")
	if !ok || !verify.IsDigest(digest) {
		return source.Listing{}, fault.Permanent(fault.InvalidSource, "an upload's URI is upload://sha256: and 64 hex digits: use the one that `slipway upload` printed")
	}
	listing, err := u.artifacts.Listing(ctx, digest)
	if err != nil {
		return source.Listing{}, err
	}
	for _, file := range listing.Files {
		if err := checkUploaded(uri, file); err != nil {
			return source.Listing{}, err
		}
	}
	return listing, nil
}

// checkUploaded insists on a checksum, since a client wrote the listing and
// nothing else ties a path to its bytes.
func checkUploaded(uri string, file source.File) error {
	if file.Link == "" && (!verify.IsDigest(file.Checksum) || file.Size > 0 && !verify.IsDigest(file.Blob) || file.Offset < 0) {
		return fault.Permanent(fault.InvalidSource, "%s lists %s without its content or its sha256: upload the files again", uri, file.Path)
	}
	return nil
}

// Open fails if the blob ends early. As with any source, the caller checks the checksum.
func (u *uploads) Open(ctx context.Context, uri string, file source.File, offset, length int64) (io.ReadCloser, error) {
	if err := checkUploaded(uri, file); err != nil {
		return nil, err
	}
	if offset < 0 || length < 0 || length > file.Size-offset {
		return nil, fault.Permanent(fault.InvalidSource, "%s has no %d bytes from %d", file.Path, length, offset)
	}
	if length == 0 {
		return http.NoBody, nil
	}
	start := file.Offset + offset
	if shared := file.Blob != file.Checksum; shared && file.Size <= maxPackBytes-file.Offset {
		pack, err := u.packs.get(ctx, file.Blob, u.readPack)
		if err != nil {
			return nil, err
		}
		if file.Offset+file.Size > int64(len(pack)) {
			return nil, outsideBlob(file)
		}
		return io.NopCloser(bytes.NewReader(pack[start : start+length])), nil
	}
	body, err := u.artifacts.OpenBlob(ctx, file.Blob, start, length)
	if err != nil {
		return nil, err
	}
	return &exactBody{ReadCloser: body, file: file, left: length}, nil
}

func (u *uploads) readPack(ctx context.Context, digest string) ([]byte, error) {
	body, err := u.artifacts.OpenBlob(ctx, digest, 0, maxPackBytes)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	pack, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	// A damaged copy must stay out of the cache, or fetching again would be in vain.
	if got := verify.Digest(pack); len(pack) < maxPackBytes && got != digest {
		return nil, fault.Permanent(fault.ChecksumMismatch, "%s sent a damaged blob: expected %s, got %s", u.artifacts.Repository(), digest, got)
	}
	return pack, nil
}

func outsideBlob(file source.File) error {
	return fault.Permanent(fault.InvalidSource, "%s lies outside its blob %s: upload the files again", file.Path, file.Blob)
}

type exactBody struct {
	io.ReadCloser
	file source.File
	left int64
}

func (b *exactBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.left -= int64(n); errors.Is(err, io.EOF) && b.left > 0 {
		err = outsideBlob(b.file)
	}
	return n, err
}

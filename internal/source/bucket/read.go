package bucket

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

// Range is a part of a pinned file, of at least one byte.
type Range struct {
	At             Location
	File           source.File
	Offset, Length int64
}

// Header is the value of the Range header.
func (r Range) Header() string { return fmt.Sprintf("bytes=%d-%d", r.Offset, r.Offset+r.Length-1) }

// Diagnose tells, after a read failed with err, an object that was overwritten
// from one that was removed. Stores answer alike for both, and each in its own way.
func (r Range) Diagnose(ctx context.Context, store Store, err error) error {
	if !Is(err, fault.SourceNotFound, fault.SourceChanged) {
		return err
	}
	switch _, now := stat(ctx, store, r.At); {
	case now == nil:
		return Changed(r.At)
	case Is(now, fault.SourceNotFound):
		return fault.Permanent(fault.SourceNotFound, "%s was removed after it was pinned; put it back, or apply again to pin what is there now", r.At.Name)
	}
	return err
}

// Reply is a store's answer to a Range.
type Reply struct {
	Body io.ReadCloser
	// ContentRange is empty if the store ignored the range.
	ContentRange string
	// Length is negative if it is unknown.
	Length int64
	// Version is in the form of the pin, or empty if the store gave none.
	Version string
}

// Read checks that a reply is of the pinned file, and returns the range's bytes. It takes over the body.
func (r Range) Read(reply Reply) (io.ReadCloser, error) {
	first, last, size := int64(0), int64(0), reply.Length
	if reply.ContentRange != "" {
		first, size = -1, -1
		_, _ = fmt.Sscanf(reply.ContentRange, "bytes %d-%d/%d", &first, &last, &size) // What does not parse stays unknown.
	}
	var err error
	switch {
	case size >= 0 && size != r.File.Size, reply.Version != "" && r.File.Version != "" && reply.Version != r.File.Version:
		err = Changed(r.At)
	case first < 0 || first > r.Offset:
		err = fault.Transient(fault.SourceUnavailable, "%s answers with another range than was asked for", r.At.Name)
	default:
		b := &body{ReadCloser: reply.Body, name: r.At.Name, skip: r.Offset - first, left: r.Length}
		if reply.ContentRange == "" && r.Length < r.File.Size {
			return source.Unranged{ReadCloser: b}, nil
		}
		return b, nil
	}
	reply.Body.Close()
	return nil, err
}

// body drops what a store that ignores Range sends around it.
type body struct {
	io.ReadCloser
	name       string
	skip, left int64
}

// Read returns 0 and no error while it skips, so that an idle timeout sees the store is alive.
func (b *body) Read(p []byte) (int, error) {
	if b.left == 0 {
		return 0, io.EOF
	}
	n, err := b.ReadCloser.Read(p[:min(int64(len(p)), b.skip+b.left)])
	if drop := min(int64(n), b.skip); drop > 0 {
		b.skip -= drop
		n = copy(p, p[drop:n])
	}
	b.left -= int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		err = Explain(b.name, err, "")
	}
	return n, err
}

// Checksum turns a sum in base64 into the form of source.File, or into nothing if it is not one.
func Checksum(algorithm, encoded string) string {
	sum, err := base64.StdEncoding.DecodeString(encoded)
	if checksum := algorithm + ":" + hex.EncodeToString(sum); err == nil && source.ValidChecksum(checksum) {
		return checksum
	}
	return ""
}

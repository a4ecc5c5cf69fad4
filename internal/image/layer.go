package image

import (
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/image/layer"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// plainLayer is uncompressed, and needs no scratch space: it reads the entries
// once for the digest, and again only if it is pushed.
func plainLayer(entries []layer.Entry) (part, error) {
	l, err := layer.Write(entries, spec.CompressionNone, layer.To(io.Discard))
	return part{Layer: l, open: func() (io.ReadCloser, error) {
		r, w := io.Pipe()
		go func() {
			_, err := layer.Write(entries, spec.CompressionNone, layer.To(w))
			w.CloseWithError(err)
		}()
		return r, nil
	}}, err
}

// spooledLayer reads the entries once, and keeps the result in spool, so that a push can skip it or repeat it.
func spooledLayer(entries []layer.Entry, compression spec.Compression, spool *os.File) (part, error) {
	l, err := layer.Write(entries, compression, layer.To(spool))
	return part{Layer: l, open: func() (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(spool, 0, l.Blob.Size)), nil
	}}, classifyDisk(err, os.TempDir())
}

// newSpool returns a file with no name, which no crash can leave behind.
func newSpool() (*os.File, error) {
	f, err := os.CreateTemp("", "slipway-layer-")
	if err != nil {
		return nil, fault.Transient(fault.NoSpace, "no room to assemble the layer (%w): give the builder a writable TMPDIR", err)
	}
	if err := os.Remove(f.Name()); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// classifyDisk names a full disk as such.
func classifyDisk(err error, dir string) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fault.Permanent(fault.NoSpace, "%s is full: free some space there, then replay", dir)
	}
	return err
}

// Package verify checks a stream against its size and checksum as it is read.
package verify

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/slipway-ml/slipway/internal/source"
)

// ErrMismatch is wrapped by the error for bytes other than those expected.
var ErrMismatch = errors.New("the content differs")

// IsDigest reports whether s is sha256:HEX.
func IsDigest(s string) bool { return strings.HasPrefix(s, "sha256:") && source.ValidChecksum(s) }

// Digest is the sha256:HEX of data.
func Digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// Reader withholds the last bytes of a wrong stream, so that even a consumer
// that stops at the expected size sees the error.
type Reader struct {
	r          io.Reader
	size, read int64
	want       string
	hash       hash.Hash
	err        error
}

// NewReader expects size bytes with a checksum of the form ALGORITHM:HEX. An
// empty one checks the size alone.
func NewReader(r io.Reader, size int64, checksum string) *Reader {
	algorithm, _, _ := strings.Cut(checksum, ":")
	v := &Reader{r: r, size: size, want: checksum, hash: source.NewHash(algorithm, size)}
	switch {
	case size < 0:
		v.err = fmt.Errorf("%w: the size %d is negative", ErrMismatch, size)
	case checksum != "" && v.hash == nil:
		v.err = fmt.Errorf("%w: a checksum of type %q cannot be checked", ErrMismatch, algorithm)
	}
	return v
}

func (v *Reader) Read(p []byte) (int, error) {
	if v.err != nil {
		return 0, v.err
	}
	var n int
	if left := v.size - v.read; left > 0 {
		read, err := v.r.Read(p[:min(int64(len(p)), left)])
		if err != nil && err != io.EOF {
			v.err = err
			return 0, err
		}
		n = read
		v.read += int64(n)
		if v.hash != nil {
			v.hash.Write(p[:n])
		}
		if v.read < v.size && err == nil {
			return n, nil
		}
	}
	if v.err = v.finish(); v.err != nil {
		return 0, v.err
	}
	v.err = io.EOF
	return n, io.EOF
}

func (v *Reader) finish() error {
	if v.read < v.size {
		return fmt.Errorf("%w: expected %d bytes, got %d", ErrMismatch, v.size, v.read)
	}
	if _, err := io.ReadFull(v.r, make([]byte, 1)); err == nil {
		return fmt.Errorf("%w: expected %d bytes, got more", ErrMismatch, v.size)
	} else if err != io.EOF {
		return err
	}
	if v.hash != nil {
		algorithm, _, _ := strings.Cut(v.want, ":")
		if got := algorithm + ":" + hex.EncodeToString(v.hash.Sum(nil)); got != v.want {
			return fmt.Errorf("%w: expected %s, got %s", ErrMismatch, v.want, got)
		}
	}
	return nil
}

package transfer

import (
	"context"
	"encoding/hex"
	"hash"
	"io"
	"strings"

	"github.com/slipway-ml/slipway/internal/source"
)

// sums computes the SHA-256, and whatever else the wanted checksums need.
type sums struct {
	want   []string
	size   int64
	hashes map[string]hash.Hash
}

func newSums(want []string, size int64) sums {
	s := sums{want: want, size: size, hashes: map[string]hash.Hash{"sha256": source.NewHash("sha256", size)}}
	for _, checksum := range want {
		algorithm, _, _ := strings.Cut(checksum, ":")
		s.hashes[algorithm] = source.NewHash(algorithm, size)
	}
	return s
}

func (s sums) Write(b []byte) (int, error) {
	for _, h := range s.hashes {
		h.Write(b)
	}
	return len(b), nil
}

func (s sums) sha256() string { return hex.EncodeToString(s.hashes["sha256"].Sum(nil)) }

// mismatch returns the first checksum that is not as wanted, or empty strings.
func (s sums) mismatch() (got, want string) {
	for _, want := range s.want {
		algorithm, _, _ := strings.Cut(want, ":")
		if got := algorithm + ":" + hex.EncodeToString(s.hashes[algorithm].Sum(nil)); got != want {
			return got, want
		}
	}
	return "", ""
}

// watched makes a long local read stop with ctx.
type watched struct {
	ctx context.Context
	r   io.Reader
}

func (w watched) Read(p []byte) (int, error) {
	if err := context.Cause(w.ctx); err != nil {
		return 0, err
	}
	return w.r.Read(p)
}

package transfer

import (
	"context"
	"encoding/hex"
	"hash"
	"io"
	"os"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store/disk"
)

// maxDownloads bounds how often a file is fetched whose bytes keep failing their checksum.
const maxDownloads = 3

// download completes the partial file at path, checks and seals it, and returns
// its SHA-256. After a failure it leaves the file only if that can be resumed.
func (j *job) download(ctx context.Context, f source.File, path string, advance func(bytes int64)) (sum string, err error) {
	_ = os.Chmod(path, 0o600) // A run that died late left it sealed.
	out, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return "", err
	}
	p := &partial{out: out, sums: newSums(j.req.checksums(f), f.Size), advance: advance, report: j.report}
	defer func() {
		if err == nil {
			return
		}
		out.Close()
		// Another file's failure, which cancels ctx, says nothing against these bytes.
		refuted := ctx.Err() == nil && fault.Of(err).Kind == fault.KindPermanent
		if refuted || !j.req.identified(f) || sizeOf(path) == 0 {
			os.Remove(path)
		}
	}()

	if have := sizeOf(path); have > 0 && have <= f.Size && j.req.identified(f) {
		j.report.logf("resuming %s at byte %d of %d", f.Path, have, f.Size)
		p.size, err = io.Copy(p.sums, watched{ctx, out, func() { advance(have) }})
	} else {
		err = p.restart()
	}
	if err != nil {
		return "", err
	}
	for downloads := 1; ; downloads++ {
		if err := j.fill(ctx, f, p); err != nil {
			return "", err
		}
		got, want := p.sums.mismatch()
		if want == "" {
			advance(f.Size)
			return p.sums.sha256(), disk.Seal(out)
		}
		if downloads == maxDownloads {
			return "", fault.Permanent(fault.ChecksumMismatch,
				"%s has %s, but %s is expected, and %d downloads did not change that; correct the checksum or the file", j.req.nameOf(f), got, want, downloads)
		}
		j.report.logf("%s has %s, but %s is expected; fetching it again", f.Path, got, want)
		if err := p.restart(); err != nil {
			return "", err
		}
	}
}

// fill reads from the origin until the partial file has its full size.
func (j *job) fill(ctx context.Context, f source.File, p *partial) error {
	retries := retrier{report: j.report}
	for furthest := p.size; p.size < f.Size; {
		err := read(ctx, j.src, j.req, span{f, p.size, f.Size - p.size}, j.idle, p)
		if err == nil {
			return nil
		}
		if p.size > furthest {
			furthest, retries.failures = p.size, 0
		}
		if err := retries.wait(ctx, err); err != nil {
			return err
		}
		// With no version or checksum, two answers could be halves of different files.
		if !j.req.identified(f) {
			if err := p.restart(); err != nil {
				return err
			}
		}
	}
	return nil
}

// partial is a file that is hashed as it grows.
type partial struct {
	out     *os.File
	size    int64
	sums    sums
	advance func(bytes int64)
	report  *reporter
}

func (p *partial) Write(b []byte) (int, error) {
	n, err := p.out.Write(b)
	_, _ = p.sums.Write(b[:n])
	p.size += int64(n)
	p.report.fetched.Add(int64(n))
	p.advance(p.size)
	return n, err
}

func (p *partial) restart() error {
	p.size = 0
	p.sums = newSums(p.sums.want, p.sums.size)
	p.advance(0)
	return p.out.Truncate(0)
}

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

// watched makes a long local read stop with ctx, and show signs of life if alive is set.
type watched struct {
	ctx   context.Context
	r     io.Reader
	alive func()
}

func (w watched) Read(p []byte) (int, error) {
	if err := context.Cause(w.ctx); err != nil {
		return 0, err
	}
	if w.alive != nil {
		w.alive()
	}
	return w.r.Read(p)
}

// sizeOf is 0 for a file that does not exist.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

package transfer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/pkg/events"
)

const (
	// windowBytes is how much a stream reads ahead, of all its files together.
	windowBytes = 32 << 20
	// streamRangeBytes is small, since the window over it is the number of connections.
	streamRangeBytes = 2 << 20
)

// Stream hands on a request's files in order, and keeps nothing on disk. It is safe for concurrent use.
type Stream struct {
	*job
	window *semaphore.Weighted
	memory blocks
}

// Stream makes no connection. It gives the listed files as they are, so it is not for a request that is [Request.Packed].
func (e Engine) Stream(req Request) (*Stream, error) {
	e.RangeBytes = min(cmp.Or(max(e.RangeBytes, 0), streamRangeBytes), windowBytes)
	j, err := e.start(req)
	if err != nil {
		return nil, err
	}
	j.report.flush()
	return &Stream{job: j, window: semaphore.NewWeighted(windowBytes)}, nil
}

// Close frees the stream's memory, once every Read has returned.
func (s *Stream) Close() { s.memory.close() }

// Next writes the next file, and fails unless it had its size and every checksum. The writer must not keep what it is given.
type Next func(io.Writer) error

// spoiled is a failure that reading again from the start may mend.
type spoiled struct{ error }

func (s spoiled) Unwrap() error { return s.error }

// Read has consume take some of the listed files, and returns their SHA-256s in hex. If
// next fails, consume must drop all that it got and return that error; it may then be called anew.
func (s *Stream) Read(ctx context.Context, files []source.File, consume func(Next) error) ([]string, error) {
	gauge := s.report.gauge()
	for reads := 1; ; reads++ {
		p := s.begin(ctx, files, gauge)
		err := consume(p.next)
		p.end()
		cause, again := errors.AsType[spoiled](err)
		switch {
		case !again:
			return p.sums, err
		case reads < maxDownloads:
			s.report.logf("%v; fetching it again", cause)
		case fault.Of(err).Reason == fault.ChecksumMismatch:
			return nil, fault.Permanent(fault.ChecksumMismatch, "%v, and %d downloads did not change that; correct the checksum or the file", cause, reads)
		default:
			return nil, cause.error
		}
	}
}

// Skip counts files that need not be read as done.
func (s *Stream) Skip(files []source.File) { s.report.gauge()(source.Listing{Files: files}.Bytes()) }

// Conclude holds the model, whose files each have their SHA-256 by now, to the request's digest.
func (s *Stream) Conclude(model source.Listing) (Result, error) {
	s.report.flush()
	return s.conclude(model)
}

// Packed reports whether the model's files are inside the listing's, and so unknown until those are fetched.
func (r Request) Packed() bool { return r.packed() }

// Verified says what a transfer of the request checks its bytes against.
func (r Request) Verified() events.Verified { return r.verified() }

// Accepts reports whether a model with this digest may be the request's.
func (r Request) Accepts(digest string) bool { return r.checkDigest(digest) == nil }

// AcceptsFile reports whether bytes with this SHA-256, in hex, may be those of a listed file.
func (r Request) AcceptsFile(sum string) bool {
	return r.SHA256 == "" || normal(r.SHA256) == normal(sum)
}

// Checks reports whether each of the files has a checksum to be held to.
func (r Request) Checks(files []source.File) bool {
	return !slices.ContainsFunc(files, func(f source.File) bool { return len(r.checksums(f)) == 0 })
}

// Key names the model that the request yields. There is none if its pins could stand for other bytes another time.
func (r Request) Key() (key string, ok bool) {
	if !r.packed() {
		key, ok = r.KeyOf(r.Listing.Files)
		return key + normal(r.SHA256), ok
	}
	packed, ok := r.modelKey()
	return string(packed), ok
}

// KeyOf is like [Request.Key] for the paths and bytes of some of the listed files.
func (r Request) KeyOf(files []source.File) (key string, ok bool) {
	var parts []string
	for _, f := range files {
		if !r.findable(f) {
			return "", false
		}
		parts = append(parts, f.Path, string(r.key(f)))
	}
	return string(store.NewKey(parts...)), true
}

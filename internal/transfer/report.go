package transfer

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const progressInterval = 50 * time.Millisecond

// reporter gathers the progress of a job's files, and calls out one call at a time.
type reporter struct {
	progress func(done, total int64)
	log      func(line string)
	total    int64
	fetched  atomic.Int64
	// pulse changes whenever the job reads from its origin or hashes.
	pulse atomic.Int64

	mu   sync.Mutex
	done int64
	last time.Time
}

// gauge returns a function that sets how many bytes of one file are there.
func (r *reporter) gauge() func(bytes int64) {
	var counted int64
	return func(bytes int64) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.done += bytes - counted
		counted = bytes
		if r.progress != nil && time.Since(r.last) >= progressInterval {
			r.last = time.Now()
			r.progress(r.done, r.total)
		}
	}
}

func (r *reporter) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.progress != nil {
		r.progress(r.done, r.total)
	}
}

func (r *reporter) logf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.log != nil {
		r.log(fmt.Sprintf(format, args...))
	}
}

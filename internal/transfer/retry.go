package transfer

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
)

// Retries are few and quick, 750 ms in all, because the stage loop retries at length.
const (
	maxRetries    = 4
	firstDelay    = 50 * time.Millisecond
	maxDoublings  = 5
	maxRetryAfter = 10 * time.Second
)

// LongPatience suits an [Engine] with no stage loop above it. It covers a window of the Hub's rate limit.
const LongPatience = 6 * time.Minute

// pace is what the ranges of one job tell each other about their origin.
type pace struct {
	patience time.Duration
	// advances counts the reads that brought new bytes.
	advances atomic.Int64

	mu        sync.Mutex
	notBefore time.Time
}

// pause holds back every request, since a Retry-After is meant for the client and not for one range.
func (p *pace) pause(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(d); until.After(p.notBefore) {
		p.notBefore = until
	}
}

func (p *pace) await(ctx context.Context) error {
	p.mu.Lock()
	until := p.notBefore
	p.mu.Unlock()
	return sleep(ctx, time.Until(until))
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return context.Cause(ctx)
}

// retrier gives up after maxRetries in which the whole job got no further, so
// an origin that takes only a few connections at a time still serves it.
type retrier struct {
	report *reporter
	pace   *pace
	// doublings grows until this range advances, and failures until any does.
	doublings, failures int
	advances            int64
}

func (r *retrier) advanced() {
	r.doublings = 0
	r.pace.advances.Add(1)
}

// wait returns nil once it is time to try again after err, or else the error to give up with.
func (r *retrier) wait(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if advances := r.pace.advances.Load(); advances != r.advances {
		r.advances, r.failures = advances, 0
	}
	f, classified := errors.AsType[*fault.Error](err)
	if !classified || f.Kind != fault.KindTransient || f.After > max(r.pace.patience, maxRetryAfter) || r.failures >= maxRetries {
		return err
	}
	r.pace.pause(f.After)
	delay := max(firstDelay<<r.doublings, f.After)
	r.failures, r.doublings = r.failures+1, min(r.doublings+1, maxDoublings)
	r.report.logf("%v; trying again in %s", err, delay.Round(time.Millisecond))
	return sleep(ctx, delay)
}

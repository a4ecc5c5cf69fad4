package intake

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/metrics"
)

// forgetAbove is how many namespaces are counted before those at rest are dropped.
const forgetAbove = 1024

// Rates holds each namespace to the operator's limit, at one door.
type Rates struct {
	limits config.Limits

	mu      sync.Mutex
	latest  time.Time
	buckets map[string]*rate.Limiter
}

// NewRates starts each namespace with its whole burst.
func NewRates(limits config.Limits) *Rates {
	return &Rates{limits: limits, buckets: map[string]*rate.Limiter{}}
}

// Take counts a request that was sent at a time, or refuses it.
func (r *Rates) Take(namespace string, at time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A bucket that went back in time would be filled twice over.
	if at.After(r.latest) {
		r.latest = at
	}
	bucket := r.buckets[namespace]
	if bucket == nil {
		if len(r.buckets) > forgetAbove {
			maps.DeleteFunc(r.buckets, func(_ string, b *rate.Limiter) bool { return b.TokensAt(r.latest) >= float64(b.Burst()) })
		}
		bucket = rate.NewLimiter(rate.Limit(r.limits.RequestRate), r.limits.RequestBurst)
		r.buckets[namespace] = bucket
	}
	if bucket.AllowN(r.latest, 1) {
		return nil
	}
	metrics.RateLimited()
	f := fault.Permanent(fault.RateLimited, "the namespace %s may send %d requests at once and then %g a second (limits.requestBurst, limits.requestRate); send this one later",
		namespace, r.limits.RequestBurst, r.limits.RequestRate)
	f.After = time.Duration((1 - bucket.TokensAt(r.latest)) / r.limits.RequestRate * float64(time.Second))
	return f
}

package bucket

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
)

// Fallback is an identity that is looked for only once a store has refused an
// anonymous request, so that a public bucket costs no call to a metadata service.
// A nil Fallback is none.
type Fallback struct {
	// Find returns nil if the identity can be had.
	Find func(context.Context) error
	// Expected means that a variable names the service, so that its silence is an outage.
	Expected bool

	found  atomic.Bool
	mu     sync.Mutex
	err    error
	failed time.Time
}

// Found reports whether the identity is in use.
func (f *Fallback) Found() bool { return f != nil && f.found.Load() }

// Do runs a request, and once more with the identity if it was refused without.
func (f *Fallback) Do(ctx context.Context, request func(identified bool) error) error {
	identified := f.Found()
	refusal := request(identified)
	if f == nil || identified || !Is(refusal, fault.SourceDenied) {
		return refusal
	}
	if err := f.find(ctx); err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if f.mayRecover(err) {
			return fmt.Errorf("%w; without it, %s", err, refusal.Error())
		}
		return fmt.Errorf("no cloud identity was found (%s), and %w", err.Error(), refusal)
	}
	return request(true)
}

func (f *Fallback) find(ctx context.Context) error {
	const remembered = 30 * time.Second
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.found.Load() || time.Since(f.failed) < remembered {
		return f.err
	}
	f.err = f.Find(ctx)
	f.found.Store(f.err == nil)
	if f.err != nil && ctx.Err() == nil && !f.mayRecover(f.err) {
		f.failed = time.Now()
	}
	return f.err
}

// mayRecover tells a service that is in trouble from one that is not there.
func (f *Fallback) mayRecover(err error) bool {
	_, answered := errors.AsType[*Answer](err)
	return fault.Of(err).Kind == fault.KindTransient && (answered || f.Expected)
}

// Token keeps a bearer token until shortly before it expires.
type Token struct {
	// Fetch gets a new one. Its errors are classified by package fault.
	Fetch func(context.Context) (token string, expires time.Time, err error)

	mu      sync.Mutex
	value   string
	expires time.Time
}

// Get returns a token that is valid now.
func (t *Token) Get(ctx context.Context) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Until(t.expires) > time.Minute {
		return t.value, nil
	}
	ctx, cancel := Patient(ctx)
	defer cancel()
	value, expires, err := t.Fetch(ctx)
	if err == nil {
		t.value, t.expires = value, expires
	}
	return value, err
}

package scope

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
)

// leave is for how long work may go on.
type leave struct {
	until time.Time
	// denied is why it was last not extended.
	denied error
	expiry *time.Timer
}

type work struct {
	namespace string
	cancel    context.CancelCauseFunc
}

// every is how often leases are renewed or read.
func (s *Scope) every() time.Duration { return s.duration / 6 }

// trust is how long one success lets work go on. The rest of a lease is for stopping it.
func (s *Scope) trust() time.Duration { return s.duration * 2 / 3 }

// refusal says why the namespace is not this installation's at all. Like the next two, it needs mu.
func (s *Scope) refusal(namespace string) error {
	if len(s.listed) > 0 && !slices.Contains(s.listed, namespace) {
		return fmt.Errorf("this installation does not serve the namespace %s (scope.namespaces)", namespace)
	}
	return s.taken[namespace]
}

// obstacle says why no work may be done in the namespace just now.
func (s *Scope) obstacle(namespace string) error {
	if err := s.refusal(namespace); err != nil || s.leases == nil {
		return err
	}
	l := s.leave[namespace]
	if l == nil {
		l = s.leave[everywhere]
	}
	switch {
	case time.Now().Before(l.until):
		return nil
	case l.denied != nil:
		return l.denied
	}
	return errors.New("the cluster has not answered for the Lease " + LeaseName + " in time; work goes on once it does")
}

func (s *Scope) check(w *work) {
	if err := s.obstacle(w.namespace); err != nil {
		if len(s.listed) == 0 { // update minds those that are listed
			s.out[w.namespace] = true
		}
		w.cancel(fault.Waiting(fault.WaitingForScope, 2*s.every(), "%w", err))
	}
}

// update makes a change, stops the work that it forbids, and tells of the namespaces that it frees.
func (s *Scope) update(change func()) {
	var calls []func()
	s.mu.Lock()
	s.exclude() // leave may have run out a moment ago, with its timer yet to fire
	change()
	s.exclude()
	for namespace := range s.out {
		if s.obstacle(namespace) == nil {
			delete(s.out, namespace)
			s.gained[namespace] = time.Now()
			s.log.Info().Str("namespace", namespace).Msg("serving the namespace")
			for gained := range s.listeners {
				calls = append(calls, func() { (*gained)(namespace) })
			}
		}
	}
	s.mu.Unlock()
	for _, call := range calls {
		call()
	}
}

func (s *Scope) exclude() {
	for w := range s.running {
		s.check(w)
	}
	for _, namespace := range s.listed {
		if s.obstacle(namespace) != nil {
			s.out[namespace] = true
		}
	}
	for namespace := range s.taken {
		s.out[namespace] = true
	}
}

// extend lets work go on, on the strength of a request that was sent at that time. Like the next, it is for update.
func (s *Scope) extend(namespace string, sent time.Time) {
	l := s.leave[namespace]
	l.until, l.denied = sent.Add(s.trust()), nil
	l.expiry.Reset(time.Until(l.until))
}

// deny notes why leave is not extended, and logs that if it is news.
func (s *Scope) deny(namespace string, why error) {
	l := s.leave[namespace]
	if l.denied == nil || l.denied.Error() != why.Error() {
		s.log.Warn().Err(why).Msg("waiting for scope")
	}
	l.denied = why
}

// pause waits between two steps, or until ctx ends.
type pause func(context.Context)

func until(deadline time.Time) pause {
	return func(ctx context.Context) {
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		<-ctx.Done()
	}
}

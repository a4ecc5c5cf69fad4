// Package scope says in which namespaces an installation may work.
//
// Only lengths of time on this process's own clock count. Leave to work runs from when the request that
// earned it was sent, and is shorter than a lease, which others count from when they saw it change.
package scope

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
)

// everywhere stands for every namespace.
const everywhere = ""

// Scope is one process's view of that. A nil one serves every namespace.
type Scope struct {
	listed       []string
	installation string
	duration     time.Duration
	// leases is nil on the local target.
	leases leases
	log    zerolog.Logger
	stop   context.CancelFunc
	loops  sync.WaitGroup

	mu sync.Mutex
	// leave is by listed namespace, or for everywhere.
	leave map[string]*leave
	// taken says why a cluster-wide installation keeps out of a namespace.
	taken map[string]error
	// out holds the namespaces whose gain is to be told, and gained when each was last told.
	out       map[string]bool
	gained    map[string]time.Time
	running   map[*work]bool
	listeners map[*func(string)]bool
}

// Open returns once it has looked at the leases, and keeps the scope current until Close.
// If they cannot be used, it is out of the namespaces until they can.
func Open(ctx context.Context, cfg config.Config, log zerolog.Logger) (*Scope, error) {
	if cfg.Target != config.TargetKubernetes {
		return start(ctx, cfg, nil, log), nil
	}
	// With a client of its own, no renewal queues behind other requests.
	c, err := cluster.Open(cfg.Kubernetes)
	if err != nil {
		return nil, err
	}
	return start(ctx, cfg, clusterLeases{c}, log), nil
}

func start(ctx context.Context, cfg config.Config, leases leases, log zerolog.Logger) *Scope {
	s := &Scope{
		listed: cfg.Scope.Namespaces, installation: cfg.Installation(), duration: cfg.Scope.LeaseDuration, leases: leases, log: log,
		leave: map[string]*leave{}, out: map[string]bool{}, gained: map[string]time.Time{},
		running: map[*work]bool{}, listeners: map[*func(string)]bool{},
	}
	// Work drains after ctx has ended, and needs the lease meanwhile.
	keeping, stop := context.WithCancel(context.WithoutCancel(ctx))
	if s.stop = stop; leases == nil {
		return s
	}
	for _, namespace := range s.Watched() {
		s.leave[namespace] = &leave{expiry: time.AfterFunc(s.duration, func() { s.update(func() {}) })}
	}
	var looked sync.WaitGroup
	for _, namespace := range s.Watched() {
		step := (&holder{Scope: s, namespace: namespace}).step
		if namespace == everywhere {
			step = (&lookout{Scope: s}).step
		}
		looked.Add(1)
		s.loops.Go(func() {
			pause := step(ctx)
			looked.Done()
			for pause(keeping); keeping.Err() == nil; pause(keeping) {
				pause = step(keeping)
			}
		})
	}
	looked.Wait()
	// What was granted at the first look was never out of reach, so a restart moves no deadline.
	s.update(func() { clear(s.gained) })
	return s
}

// Close is called once the process has stopped working. The leases stay, since other processes share them.
func (s *Scope) Close() {
	if s == nil {
		return
	}
	s.stop()
	s.loops.Wait()
	for _, l := range s.leave {
		l.expiry.Stop()
	}
}

// Watched lists the namespaces to watch: those listed, or else "", which is all.
func (s *Scope) Watched() []string {
	if s == nil || len(s.listed) == 0 {
		return []string{everywhere}
	}
	return s.listed
}

// Admit returns the permanent fault with which a new request for the namespace is refused, or nil.
func (s *Scope) Admit(namespace string) error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refusal(namespace); err != nil {
		return fault.Permanent(fault.OutOfScope, "%w", err)
	}
	return nil
}

// Within runs work unless the namespace is not this installation's just now. If it is
// not, or is lost meanwhile, work's context ends and the error is a fault of waiting.
func (s *Scope) Within(ctx context.Context, namespace string, do func(context.Context) error) error {
	if s == nil {
		return do(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	w := &work{namespace, cancel}
	s.mu.Lock()
	s.running[w] = true
	s.check(w)
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.running, w)
	}()

	var err error
	if !Lost(context.Cause(ctx)) {
		err = do(ctx)
	}
	if cause := context.Cause(ctx); Lost(cause) {
		return cause
	}
	return err
}

// Lost reports whether an error is that of [Scope.Within] for a namespace that it is out of.
func Lost(err error) bool { return err != nil && fault.Of(err).Reason == fault.WaitingForScope }

// OnGain has gained called, until ctx ends, whenever a namespace becomes this installation's. It must not block.
func (s *Scope) OnGain(ctx context.Context, gained func(namespace string)) {
	if s == nil {
		return
	}
	s.update(func() { s.listeners[&gained] = true })
	context.AfterFunc(ctx, func() { s.update(func() { delete(s.listeners, &gained) }) })
}

// Gained is when the namespace last became this installation's, or zero if this process was never out of it.
func (s *Scope) Gained(namespace string) time.Time {
	if s == nil {
		return time.Time{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.gained[namespace]
}

package stage

import (
	"context"
	"sync"
	"time"

	"github.com/slipway-ml/slipway/pkg/events"
)

// queuedFor is how long one look at the queued namespaces is trusted.
const queuedFor = 100 * time.Millisecond

// shares holds each namespace to its part of this process's workers, while others wait.
type shares struct {
	env   Env
	stage events.Stage

	// Only the loop's own goroutine uses these two.
	queued   map[string]bool
	queuedAt time.Time

	mu      sync.Mutex
	holding map[string]int
}

func newShares(env Env, stage events.Stage) *shares {
	return &shares{env: env, stage: stage, holding: map[string]int{}}
}

// enter reports whether the namespace may have one more worker, and if so
// counts it until leave. unseen is the number of messages still to be delivered.
func (s *shares) enter(ctx context.Context, namespace string, unseen uint64) bool {
	s.mu.Lock()
	held := s.holding[namespace]
	s.mu.Unlock()
	if held > 0 && held >= s.share(ctx, namespace, unseen) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holding[namespace]++
	return true
}

func (s *shares) share(ctx context.Context, namespace string, unseen uint64) int {
	if time.Since(s.queuedAt) > queuedFor {
		// If etcd is down, the claim that follows will say so.
		s.queued, _ = s.env.Store.QueuedNamespaces(ctx, s.stage)
		s.queuedAt = time.Now()
	}
	others := len(s.queued)
	if s.queued[namespace] {
		others--
	}
	// A request has no task until the planner has seen it, and may be anyone's.
	if s.stage == events.StagePlan && unseen > 0 {
		others = max(others, 1)
	}
	return s.env.Config.Workers / (others + 1)
}

func (s *shares) leave(namespace string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holding[namespace]--; s.holding[namespace] == 0 {
		delete(s.holding, namespace)
	}
}

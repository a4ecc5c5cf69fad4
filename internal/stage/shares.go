package stage

import (
	"sync"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// A message that is past its namespace's share comes again no sooner than this, and this long after the one before it.
// The broker delivers those first, so hundreds that came together would keep all new ones waiting.
const (
	leastDeferral   = 500 * time.Millisecond
	deferralSpacing = 10 * time.Millisecond
)

// shares divides this process's workers among the namespaces.
type shares struct {
	workers int
	stage   events.Stage
	// changed tells the spare workers to look again.
	changed chan struct{}

	mu      sync.Mutex
	holding map[string]int
	// queued holds, by namespace and key, the tasks that no worker has begun.
	queued   map[string]map[string]queued
	arrivals int
	// deferredTo is when the last message that was put off comes again.
	deferredTo time.Time
	flood      flood
}

type queued struct {
	Signal
	arrival int
}

func newShares(workers int, stage events.Stage) *shares {
	s := &shares{workers: workers, stage: stage, changed: make(chan struct{}, 1), holding: map[string]int{}}
	s.reset()
	return s
}

func (s *shares) reset() {
	s.update(func() {
		s.queued, s.flood.open = map[string]map[string]queued{}, map[string]map[string]bool{}
	})
}

func (s *shares) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// note follows the record's tasks.
func (s *shares) note(news state.TaskNews) {
	s.update(func() {
		s.flood.note(news, s.workers, time.Now())
		namespace, key, task := news.Namespace, news.Key, news.Task
		if s.dequeue(namespace, key); task == nil || task.Status.State != api.StatePending {
			return
		}
		if s.queued[namespace] == nil {
			s.queued[namespace] = map[string]queued{}
		}
		s.arrivals++
		s.queued[namespace][key] = queued{Signal{Task: task.ID, EventID: task.Signal.ID}, s.arrivals}
	})
}

func (s *shares) dequeue(namespace, key string) {
	if delete(s.queued[namespace], key); len(s.queued[namespace]) == 0 {
		delete(s.queued, namespace)
	}
}

// enter counts one more worker for the namespace, until leave. If it has its share, enter
// returns how long to put the message off. unseen is the number still to be delivered.
func (s *shares) enter(namespace string, unseen uint64) (deferral time.Duration) {
	s.update(func() {
		others := len(s.queued)
		if s.queued[namespace] != nil {
			others--
		}
		// A request has no task until the planner has seen it, and may be anyone's.
		if s.stage == events.StagePlan && unseen > 0 {
			others = max(others, 1)
		}
		if held := s.holding[namespace]; others == 0 || held < max(s.workers/(others+1), 1) {
			s.holding[namespace]++
			return
		}
		deferral = max(time.Until(s.deferredTo)+deferralSpacing, leastDeferral)
		s.deferredTo = time.Now().Add(deferral)
	})
	return deferral
}

func (s *shares) leave(namespace string) {
	s.update(func() {
		if s.holding[namespace]--; s.holding[namespace] == 0 {
			delete(s.holding, namespace)
		}
	})
}

// crowdedOut enters the oldest task of a namespace that has no worker, while others have them all or have more tasks in line.
func (s *shares) crowdedOut() (signal Signal, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	busy, crowded := 0, time.Now().Before(s.flood.lullEnds)
	for namespace, held := range s.holding {
		busy += held
		crowded = crowded || len(s.queued[namespace]) > s.workers
	}
	if !crowded && busy < s.workers {
		return Signal{}, false
	}
	var first queued
	var firstKey string
	for namespace, line := range s.queued {
		if s.holding[namespace] > 0 || s.flood.is(namespace, s.workers) {
			continue
		}
		for key, task := range line {
			if firstKey == "" || task.arrival < first.arrival {
				first, firstKey = task, key
			}
		}
	}
	if firstKey == "" {
		return Signal{}, false
	}
	s.dequeue(first.Task.Ref.Namespace, firstKey)
	s.holding[first.Task.Ref.Namespace]++
	return first.Signal, true
}

// lull is how much longer no message is to be taken.
func (s *shares) lull() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Until(s.flood.lullEnds)
}

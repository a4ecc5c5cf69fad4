// Package fair has namespaces take turns.
package fair

import (
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/slipway-ml/slipway/pkg/events"
)

// NewQueue returns a queue of services in which one namespace's many do not keep another's waiting.
func NewQueue() workqueue.TypedRateLimitingInterface[events.Ref] {
	queue := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[events.Ref]{Queue: &turns{lines: map[string][]events.Ref{}}})
	return workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[events.Ref](100*time.Millisecond, 5*time.Second),
		workqueue.TypedRateLimitingQueueConfig[events.Ref]{
			DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[events.Ref]{Queue: queue}),
		})
}

// turns is a line for each namespace. The workqueue does the locking.
type turns struct {
	lines map[string][]events.Ref
	order []string
	count int
}

func (*turns) Touch(events.Ref) {}

func (t *turns) Len() int { return t.count }

func (t *turns) Push(ref events.Ref) {
	if len(t.lines[ref.Namespace]) == 0 {
		t.order = append(t.order, ref.Namespace)
	}
	t.lines[ref.Namespace] = append(t.lines[ref.Namespace], ref)
	t.count++
}

func (t *turns) Pop() events.Ref {
	namespace := t.order[0]
	line := t.lines[namespace]
	t.order, t.count = t.order[1:], t.count-1
	if len(line) == 1 {
		delete(t.lines, namespace)
	} else {
		t.lines[namespace], t.order = line[1:], append(t.order, namespace)
	}
	return line[0]
}

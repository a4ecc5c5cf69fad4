package stage

import (
	"context"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/metrics"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// maxLookAhead bounds the messages that one scrape reads from the stream.
const maxLookAhead = 200

// measureQueue counts the stage's work that a free worker would take now.
func (e Env) measureQueue(ctx context.Context, stage events.Stage) (_ *metrics.Queue, err error) {
	var unseen bus.Unseen
	if stage == events.StagePlan {
		if unseen, err = e.Bus.Unseen(ctx, maxLookAhead); err != nil {
			return nil, err
		}
	}
	queue := &metrics.Queue{Stage: stage}
	var tasks []*state.Task
	err = e.Store.View(ctx, func(tx *state.Tx) error {
		tasks = tx.StageTasks(stage)
		for _, task := range tasks {
			if since, waits := wantsWorker(tx, task); waits {
				queue.Add(since)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	addUnrecorded(queue, unseen, tasks)
	return queue, nil
}

// wantsWorker reports whether a task lacks nothing else, and since when.
func wantsWorker(tx *state.Tx, task *state.Task) (since time.Time, waits bool) {
	switch {
	case task.Status.State == api.StatePending:
		return task.CreatedAt, true
	case task.Status.State == api.StateRunning:
		return task.UpdatedAt, !tx.Claimed(task.ID)
	case !task.FailingSince.IsZero():
		return task.NotBefore, !tx.Now.Before(task.NotBefore)
	}
	return task.UpdatedAt, task.Status.Reason == fault.WorkerLost // it was handed back at a shutdown
}

// addUnrecorded counts the requests that are only in the stream. One that came over HTTP has its task as well.
func addUnrecorded(queue *metrics.Queue, unseen bus.Unseen, tasks []*state.Task) {
	recorded, more := map[uint64]bool{}, unseen.More
	for _, task := range tasks {
		recorded[task.Place.Sequence] = true
		if task.Place.Sequence >= unseen.Next {
			more--
		}
	}
	for _, m := range unseen.First {
		if _, name, _ := events.ParseSubject(m.Subject); name.IsRequest() && !recorded[m.Sequence] {
			queue.Add(m.Time)
		}
	}
	// So far behind, every message is taken for a request.
	queue.Depth += max(more, 0)
}

package stage

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/slipway-ml/slipway/internal/state"
)

const (
	sweepEvery = 2 * time.Second
	// A task is signalled again this long after the last time, while signals are known to be missing.
	resignalAfter = 30 * time.Second
	// Spare signals can hide a missing one from the count, so a task that no
	// worker has touched for this long is signalled whatever the count says.
	forgottenAfter = 10 * time.Minute
)

// sweep signals again the tasks whose signal the broker has lost. One process a stage does it.
func (l *loop) sweep(ctx context.Context) {
	signalled := map[state.TaskID]time.Time{}
	l.Lead(ctx, "sweep-"+string(l.stage), func(ctx context.Context, _ *state.Claim) {
		for Sleep(ctx, sweepEvery) {
			l.warn(ctx, l.sweepOnce(ctx, signalled), "cannot sweep")
		}
	})
}

// sweepOnce counts on each open task having an unacked message: with fewer
// messages than tasks, some are lost.
func (l *loop) sweepOnce(ctx context.Context, signalled map[state.TaskID]time.Time) error {
	now := time.Now()
	maps.DeleteFunc(signalled, func(_ state.TaskID, at time.Time) bool { return now.Sub(at) > forgottenAfter })
	// The broker is asked first, since a task ends before its message does.
	backlog, err := l.Bus.Backlog(ctx, l.stage)
	if err != nil {
		return err
	}
	return l.Store.View(ctx, func(tx *state.Tx) error {
		// A new task's signal may still be on its way.
		tasks := slices.DeleteFunc(tx.StageTasks(l.stage), func(t *state.Task) bool { return now.Sub(t.CreatedAt) < relayEvery })
		for _, task := range tasks {
			since := now.Sub(signalled[task.ID])
			lost := backlog.Messages < len(tasks) && since > resignalAfter
			forgotten := now.Sub(task.UpdatedAt) > forgottenAfter && since > forgottenAfter
			if !lost && !forgotten || tx.Claimed(task.ID) {
				continue
			}
			if _, err := l.Bus.Append(ctx, task.Signal); err != nil {
				return err
			}
			signalled[task.ID] = now
			log := l.Logger(task.ID.Ref, task.ID.Revision)
			log.Info().Msg("signalled the task again")
		}
		return nil
	})
}

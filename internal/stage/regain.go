package stage

import (
	"context"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// signalOnGain has a stage's tasks that wait for a namespace taken up as soon as this process gains it.
// One that it misses comes round by its own signal, a little later.
func (e Env) signalOnGain(ctx context.Context, stage events.Stage) {
	e.Scope.OnGain(ctx, func(namespace string) {
		go func() {
			e.warn(ctx, e.signalWaiting(ctx, stage, namespace), "cannot signal the tasks that wait for scope")
		}()
	})
}

func (e Env) signalWaiting(ctx context.Context, stage events.Stage, namespace string) error {
	return e.Store.View(ctx, func(tx *state.Tx) error {
		for _, task := range tx.StageTasks(stage) {
			if task.ID.Ref.Namespace != namespace || task.Status.Reason != fault.WaitingForScope || tx.Claimed(task.ID) {
				continue
			}
			if _, err := e.Bus.Append(ctx, task.Signal); err != nil {
				return err
			}
			log := e.Logger(task.ID.Ref, task.ID.Revision)
			log.Info().Msg("signalled a task that waited for scope")
		}
		return nil
	})
}

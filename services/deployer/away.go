package deployer

import (
	"context"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/scope"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// within does work on the target only while the service's namespace is this installation's.
// If it is not, the service comes round again when it is, and the error is one that [scope.Lost] knows.
func (o *owner) within(ctx context.Context, ref events.Ref, work func(context.Context) (time.Duration, error)) (again time.Duration, err error) {
	// It is noted first, since the namespace may be gained before Within has returned.
	o.setAway(ref, true)
	err = o.Scope.Within(ctx, ref.Namespace, func(ctx context.Context) (err error) {
		again, err = work(ctx)
		return err
	})
	if scope.Lost(err) {
		return 0, err
	}
	o.setAway(ref, false)
	return again, err
}

func (o *owner) setAway(ref events.Ref, away bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if away {
		o.away[ref] = true
	} else {
		delete(o.away, ref)
	}
}

// gained takes up what was put off in a namespace. Any change there meanwhile, in the record or the target, brought a visit that was.
func (o *owner) gained(namespace string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for ref := range o.away {
		if ref.Namespace == namespace {
			o.queue.Add(ref)
		}
	}
}

// recordAway has a rollout say why it waits. Of the replicas nothing is known, so nothing is said.
func (o *owner) recordAway(ctx context.Context, h *holding, seen *state.Service, why *fault.Error) error {
	h.troubledSince = time.Time{}
	if !seen.RollingOut() {
		return nil
	}
	return o.commit(ctx, h, seen, func(tx *state.Tx, svc *state.Service) {
		if rev := tx.Revision(svc.Ref, svc.Goal); rev != nil && rev.Stages[events.StageDeploy].Message != state.Clip(why.Error()) {
			lifecycle.Stalled(tx, rev, why)
		}
	})
}

// forgetAway takes back what recordAway said.
func forgetAway(tx *state.Tx, svc *state.Service) {
	rev := tx.Revision(svc.Ref, svc.Goal)
	if deploy := rev.Stages[events.StageDeploy]; deploy.Reason == fault.WaitingForScope {
		deploy.Reason, deploy.Message = "", ""
		rev.Stages[events.StageDeploy] = deploy
		tx.PutRevision(rev)
	}
}

package lifecycle

import (
	"slices"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// Operate has the owner act on a change in how the service runs, and the request wait for that.
// Where nothing runs yet, the change holds for the planned revision.
func Operate(tx *state.Tx, svc *state.Service, rev *revision.Revision, req *state.Request) error {
	if wanted := wantedOf(svc.Running, rev); svc.Goal > 0 {
		if wanted != wantedOf(tx.Service(svc.Ref).Running, rev) {
			overrule(tx, svc, rev)
		}
		if wanted > 0 && svc.Stopped && !svc.RollingOut() && rev.ReadyAt.IsZero() {
			putOnTrial(tx, svc, rev)
		}
		svc.Nudge()
	}
	if _, err := await(tx, svc, req, events.Planned{Revision: rev.Number, Digest: rev.Digest()}); err != nil {
		return err
	}
	svc.Waiters[len(svc.Waiters)-1].OnGoal = svc.Goal > 0
	tx.PutService(svc)
	return nil
}

// EndOverrides undoes a scale or a stop that came before the owner's newest spec.
func EndOverrides(tx *state.Tx, svc *state.Service) {
	if svc.Owner == nil || !svc.Operated.Before(svc.Owner.Place) {
		return
	}
	was := svc.Running
	svc.Operated, svc.Running.Scale, svc.Running.Stopped = svc.Owner.Place, nil, false
	if goal := tx.Revision(svc.Ref, svc.Goal); goal != nil && svc.Running != was {
		if wantedOf(svc.Running, goal) != wantedOf(was, goal) {
			overrule(tx, svc, goal)
		}
		svc.Nudge()
	}
}

func wantedOf(running revision.Running, rev *revision.Revision) int32 {
	if running.Stopped {
		return 0
	}
	replicas, _ := running.Replicas(rev)
	return replicas
}

// overrule ends the requests for another number of replicas, so that no stop ends in service-ready.
func overrule(tx *state.Tx, svc *state.Service, rev *revision.Revision) {
	earlier := slices.DeleteFunc(slices.Clone(svc.Waiters), func(w state.Waiter) bool {
		return !w.OnGoal || tx.Request(svc.Ref.Namespace, w.Cause.Key).Event == events.RequestRestarted
	})
	if len(earlier) > 0 {
		const message = "a later request asked for another number of replicas"
		status := Status(tx, svc, rev)
		status.Phase, status.Reason, status.Message = api.PhaseSuperseded, fault.Superseded, message
		endWaiters(tx, svc, earlier, dropped(events.RequestSuperseded, fault.Superseded, message), status)
	}
}

// putOnTrial makes the first start of a revision that went out with no replicas
// a rollout, so that if it fails, the last one to be Ready comes back.
func putOnTrial(tx *state.Tx, svc *state.Service, rev *revision.Revision) {
	for _, earlier := range slices.Backward(tx.Revisions(svc.Ref)) {
		if !earlier.ReadyAt.IsZero() {
			svc.Serving = earlier.Number
			resume(tx, svc, rev, "starting for the first time")
			return
		}
	}
}

// resume lets a rollout go on, with a new deadline.
func resume(tx *state.Tx, svc *state.Service, rev *revision.Revision, why string) {
	svc.Deadline = tx.Now.Add(rev.Spec().Rollout.Timeout.Duration)
	deploy := rev.Stages[events.StageDeploy]
	deploy.State, deploy.Reason, deploy.Message = api.StateRunning, "", ""
	rev.Stages[events.StageDeploy] = deploy
	tx.PutLog(rev.Ref, rev.Number, events.StageDeploy, deployLog(tx, rev).Append(why))
	tx.PutRevision(rev)
}

package lifecycle

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// RollOut makes a revision the goal, which hands it from the deploy task to the service's owner.
func RollOut(tx *state.Tx, task *state.Task) {
	svc, rev := tx.Service(task.ID.Ref), tx.Revision(task.ID.Ref, task.ID.Revision)
	svc.SetGoal(rev.Number)
	svc.Deadline = task.CreatedAt.Add(rev.Spec().Rollout.Timeout.Duration)
	rev.Stages[events.StageDeploy] = api.Stage{State: api.StateRunning, Attempts: task.Status.Attempts, StartedAt: task.Status.StartedAt}
	tx.PutLog(rev.Ref, rev.Number, events.StageDeploy, task.Log)
	tx.PutRevision(rev)
	tx.PutService(svc)
}

// Stalled notes why a rollout is not yet Ready.
func Stalled(tx *state.Tx, rev *revision.Revision, f *fault.Error) {
	deploy := rev.Stages[events.StageDeploy]
	deploy.Reason, deploy.Message = f.Reason, state.Clip(f.Error())
	rev.Stages[events.StageDeploy] = deploy
	tx.PutLog(rev.Ref, rev.Number, events.StageDeploy, deployLog(tx, rev).Append(f.Error()))
	tx.PutRevision(rev)
}

// RolloutFailed gives up on the goal, and has the serving revision restored.
func RolloutFailed(tx *state.Tx, svc *state.Service, rev *revision.Revision, f *fault.Error, replicaLog []string) {
	conclude(tx, rev, events.StageDeploy, rev.Stages[events.StageDeploy], deployLog(tx, rev).Append(replicaLog...), f)
	svc.SetGoal(svc.Serving)
	announceFailure(tx, svc, rev, events.StageDeploy)
}

// RolledOut makes the goal the serving revision.
func RolledOut(tx *state.Tx, svc *state.Service, rev *revision.Revision, replicas int) {
	log := deployLog(tx, rev).Append(fmt.Sprintf("%d of %[1]d replicas are ready", replicas))
	conclude(tx, rev, events.StageDeploy, rev.Stages[events.StageDeploy], log, nil)
	rev.ReadyAt = tx.Now
	tx.PutRevision(rev)
	svc.Serving = rev.Number
	Recovered(tx, svc, rev)
	Confirm(tx, svc, rev)
}

// Confirm ends the requests that wait for the serving revision, which has just been seen to answer.
func Confirm(tx *state.Tx, svc *state.Service, rev *revision.Revision) {
	status := Status(tx, svc, rev)
	outcome := notice{events.StageDeploy, events.ServiceReady, events.Served{Revision: rev.Number, URL: cmp.Or(svc.URL, svc.Address)}}
	if status.Phase == api.PhaseStopped {
		outcome = notice{events.StageDeploy, events.ServiceStopped, events.Served{Revision: rev.Number}}
	}
	endWaiters(tx, svc, svc.Waiters, outcome, status)
}

// Disappoint fails requests that changed nothing and have waited in vain for
// the serving revision to answer. The revision itself stays as it is.
func Disappoint(tx *state.Tx, svc *state.Service, rev *revision.Revision, waiters []state.Waiter, f *fault.Error) {
	failed := *rev
	failed.Stages = maps.Clone(rev.Stages)
	deploy := failed.Stages[events.StageDeploy]
	deploy.State, deploy.Reason, deploy.Message = api.StateFailed, f.Reason, state.Clip(f.Error())
	failed.Stages[events.StageDeploy] = deploy
	endWaiters(tx, svc, waiters, failure(&failed, events.StageDeploy), Status(tx, svc, &failed))
}

// Degraded notes that the serving revision has stopped answering as it should.
func Degraded(tx *state.Tx, svc *state.Service, rev *revision.Revision, f *fault.Error) {
	if svc.Degraded != nil && svc.Degraded.Reason == f.Reason {
		return
	}
	svc.Degraded = &state.Problem{Reason: f.Reason, Message: state.Clip(f.Error())}
	tx.PutService(svc)
	health := events.Health{Revision: rev.Number, Reason: string(f.Reason), Message: svc.Degraded.Message}
	notice{events.StageDeploy, events.ServiceDegraded, health}.send(tx, rev.Ref, rev.Cause)
}

// Recovered undoes [Degraded].
func Recovered(tx *state.Tx, svc *state.Service, rev *revision.Revision) {
	if svc.Degraded == nil {
		return
	}
	svc.Degraded = nil
	tx.PutService(svc)
	health := events.Health{Revision: rev.Number, Reason: string(fault.Recovered), Message: "every replica answers again"}
	notice{events.StageDeploy, events.ServiceRecovered, health}.send(tx, rev.Ref, rev.Cause)
}

// Removed ends a deletion, and leaves the tombstone.
func Removed(tx *state.Tx, svc *state.Service) {
	removed := notice{events.StageDeploy, events.ServiceRemoved, events.Served{Revision: svc.Newest}}
	endWaiters(tx, svc, svc.Waiters, removed, deletedStatus(svc.Ref, svc.Newest))
	tx.DeleteRevisions(svc.Ref)
	tx.PutService(&state.Service{Ref: svc.Ref, Life: state.Absent, Place: svc.Place, Newest: svc.Newest, Order: svc.Order})
}

func deployLog(tx *state.Tx, rev *revision.Revision) state.Log {
	return tx.Log(rev.Ref, rev.Number, events.StageDeploy)
}

package lifecycle

import (
	"slices"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// maxWaiters keeps the transaction that ends them all within etcd's limits on operations and size.
const maxWaiters = 16

// PlanTask is the id of the planner's work on a request.
func PlanTask(ref events.Ref, key string) state.TaskID {
	return state.TaskID{Stage: events.StagePlan, Ref: ref, Request: key}
}

// end gives a request its outcome, which a repeat of the request will get too.
func end(tx *state.Tx, req *state.Request, outcome notice, status api.Status) {
	status.Request = &api.Request{ID: req.Cause.ID, Source: req.Cause.Source, Changed: req.Changed, Outcome: outcome.name}
	status.Labels = nil // unbounded, and one transaction may store many outcomes
	req.Outcome = &status
	tx.PutRequest(req)
	answer := outcome.send(tx, req.Ref, req.Cause)
	tx.PutReceipt(PlanTask(req.Ref, req.Cause.Key), &state.Receipt{SignalID: req.Cause.ID, Answer: &answer})
}

// endWaiters ends the given waiters of a service, and takes them off its list.
func endWaiters(tx *state.Tx, svc *state.Service, waiters []state.Waiter, outcome notice, status api.Status) {
	ended := map[string]bool{}
	for _, w := range waiters {
		end(tx, tx.Request(svc.Ref.Namespace, w.Cause.Key), outcome, status)
		ended[w.Cause.Key] = true
	}
	svc.Waiters = slices.DeleteFunc(slices.Clone(svc.Waiters), func(w state.Waiter) bool { return ended[w.Cause.Key] })
	tx.PutService(svc)
}

// await makes a request wait for the end of the service's planned revision, or
// of its deletion, and announces that it was planned.
func await(tx *state.Tx, svc *state.Service, req *state.Request, planned events.Planned) (state.Message, error) {
	if len(svc.Waiters) >= maxWaiters {
		return state.Message{}, fault.Waiting(fault.WaitingForRequest, time.Second,
			"%d requests for the same thing are ahead of this one", len(svc.Waiters))
	}
	req.Revision, req.Changed = planned.Revision, planned.Changed
	svc.Waiters = append(svc.Waiters, state.Waiter{Cause: req.Cause, Since: tx.Now})
	tx.PutRequest(req)
	tx.PutService(svc)
	return notice{events.StagePlan, events.RequestPlanned, planned}.send(tx, svc.Ref, req.Cause), nil
}

// WaitersFor lists the requests that end with a revision.
func WaitersFor(svc *state.Service, number int) []state.Waiter {
	return slices.DeleteFunc(slices.Clone(svc.Waiters), func(w state.Waiter) bool {
		return w.OnGoal && number != svc.Goal || !w.OnGoal && number != svc.Planned
	})
}

// onPlanned lists the requests that asked for the planned revision.
func onPlanned(svc *state.Service) []state.Waiter {
	return slices.DeleteFunc(slices.Clone(svc.Waiters), func(w state.Waiter) bool { return w.OnGoal })
}

func dropped(name events.Name, reason fault.Reason, message string) notice {
	return notice{events.StagePlan, name, events.Dropped{Reason: string(reason), Message: message}}
}

// Rejection is the status of a request that was refused.
func Rejection(ref events.Ref, cause revision.Cause, f *fault.Error) api.Status {
	status := blankStatus(ref)
	status.Phase, status.Reason, status.Message = api.PhaseFailed, f.Reason, state.Clip(f.Error())
	status.Stages[events.StagePlan] = api.Stage{State: api.StateFailed, Attempts: 1, Reason: status.Reason, Message: status.Message}
	status.Request = &api.Request{ID: cause.ID, Source: cause.Source, Outcome: events.RequestRejected}
	return status
}

// Reject ends a recorded request that is invalid or forbidden. It makes no revision.
func Reject(tx *state.Tx, req *state.Request, f *fault.Error) {
	status := Rejection(req.Ref, req.Cause, f)
	status.ServingRevision = tx.Service(req.Ref).Serving
	end(tx, req, dropped(events.RequestRejected, f.Reason, status.Message), status)
}

// TurnAway answers an event that cannot even be recorded.
func TurnAway(tx *state.Tx, ref events.Ref, cause revision.Cause, f *fault.Error) {
	dropped(events.RequestRejected, f.Reason, state.Clip(f.Error())).send(tx, ref, cause)
}

// Overtaken ends a request that a later one has beaten to the record.
func Overtaken(tx *state.Tx, svc *state.Service, req *state.Request) {
	status := blankStatus(req.Ref)
	status.ServingRevision, status.Phase = svc.Serving, api.PhaseSuperseded
	status.Reason, status.Message = fault.Superseded, "a later request for the service took effect first"
	if svc.Life != state.Present {
		status.Reason, status.Message = fault.Deleted, "a later request deleted the service"
	}
	end(tx, req, dropped(events.RequestSuperseded, status.Reason, status.Message), status)
}

package planner

import (
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// maxReplicas keeps a slip of the finger from starting pods, or on the local target processes, without end.
const maxReplicas = 10_000

// operation changes how a service runs, given the revision that runs or is about to.
type operation func(tx *state.Tx, svc *state.Service, rev *revision.Revision, data []byte) error

var operations = map[events.Name]operation{
	events.RequestScaled: scale, events.RequestRestarted: restart, events.RequestStopped: stop, events.RequestStarted: start,
}

// operate decides a request that makes no revision. Such requests keep their order
// among themselves, and neither overtake a document nor are overtaken by one.
func operate(tx *state.Tx, d *decision, change operation, data []byte) error {
	svc, req := d.service, d.request
	if d.task.Place.Before(svc.Operated) {
		d.overtake()
		return nil
	}
	if err := awaitService(tx, d); err != nil {
		return err
	}
	rev := tx.Revision(svc.Ref, svc.Goal)
	if rev == nil {
		rev = tx.Revision(svc.Ref, svc.Planned)
	}
	if rev == nil || svc.Goal == 0 && (len(rev.FailedStages()) > 0 || !rev.Document.Spec.Deploys()) {
		return fault.Permanent(fault.InvalidRequest, "no revision of %s runs or is about to; `slipway status %[1]s` says why", svc.Ref.Name)
	}
	svc.Operated = d.task.Place
	d.commit = func(tx *state.Tx, _ int) error { return lifecycle.Operate(tx, svc, rev, req) }
	return change(tx, svc, rev, data)
}

func scale(_ *state.Tx, svc *state.Service, rev *revision.Revision, data []byte) error {
	var options events.ScaleOptions
	if err := readOptions(data, &options, `{"replicas": 3}`); err != nil {
		return err
	}
	switch n := options.Replicas; {
	case n == nil || *n < 0 || *n > maxReplicas:
		return fault.Permanent(fault.InvalidRequest, `the event's data must be such as {"replicas": 3}, with a number from 0 to %d`, maxReplicas)
	case rev.Spec().Autoscaling != nil && rev.Defaults.OnCluster():
		return fault.Permanent(fault.InvalidRequest,
			"an autoscaler sets the replicas of %s; change spec.autoscaling, or use `slipway stop`", svc.Ref.Name)
	}
	resize(svc, rev, *options.Replicas)
	return nil
}

func resize(svc *state.Service, rev *revision.Revision, replicas int32) {
	svc.Running.Stopped = false
	svc.Running.Scale = &revision.Scale{Replicas: replicas, InPlaceOf: *rev.Spec().Replicas, Step: svc.Order.Step + 1}
}

func restart(tx *state.Tx, svc *state.Service, _ *revision.Revision, data []byte) error {
	svc.Running.RestartedAt = tx.Now
	return noOptions(data)
}

func stop(_ *state.Tx, svc *state.Service, _ *revision.Revision, data []byte) error {
	svc.Running.Stopped = true
	return noOptions(data)
}

// start also gives replicas to a service that had none for another reason than stop.
func start(_ *state.Tx, svc *state.Service, rev *revision.Revision, data []byte) error {
	if replicas, _ := svc.Running.Replicas(rev); replicas == 0 || svc.Stopped && !svc.Running.Stopped {
		resize(svc, rev, max(*rev.Spec().Replicas, replicas, 1))
	}
	svc.Running.Stopped = false
	return noOptions(data)
}

func noOptions(data []byte) error { return readOptions(data, &struct{}{}, "{}") }

func (p *planner) promote(tx *state.Tx, d *decision, data []byte) error {
	svc, req := d.service, d.request
	planned := tx.Revision(svc.Ref, svc.Planned)
	// It asks for nothing new, so it overtakes no earlier request that is still being planned.
	svc.Place = tx.Service(svc.Ref).Place
	switch {
	case svc.Canary != nil && svc.Goal == svc.Planned:
		d.commit = func(tx *state.Tx, _ int) error { return lifecycle.Promote(tx, svc, req) }
	case planned != nil && svc.Serving == svc.Planned && planned.Spec().Rollout.Canary != nil:
		d.commit = func(tx *state.Tx, _ int) error { return lifecycle.Rerun(tx, svc, planned, req, nil) }
	default:
		return fault.Permanent(fault.InvalidRequest,
			"the newest revision of %s is no canary, so there is nothing to promote; `slipway status %[1]s` shows its phase", svc.Ref.Name)
	}
	return noOptions(data)
}

func isOperation(task *state.Task) bool {
	_, name, _ := events.ParseSubject(task.Signal.Subject)
	return operations[name] != nil
}

package lifecycle

import (
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
)

func TestARestoredRecordLetsGoOfWhatHasOutrunIt(t *testing.T) {
	store, err := state.Open(testkit.Etcd(t))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	ref := events.ModelService("team", "iris")
	// In the record revision 2 serves, and 3 is being built. Each case is what the cluster holds.
	for name, c := range map[string]struct {
		number, newest, step int
		failed, outrun       bool
	}{
		"nothing":                        {},
		"the same":                       {number: 2, newest: 2, step: 2},
		"revision 3":                     {number: 3, newest: 3, step: 3},
		"revision 3, by a later replay":  {number: 3, newest: 3, step: 3, failed: true, outrun: true},
		"revision 3, since scaled":       {number: 3, newest: 3, step: 4, outrun: true},
		"revision 2, scaled in mid-work": {number: 2, newest: 3, step: 3, outrun: true},
		"revision 7":                     {number: 7, newest: 7, step: 9, outrun: true},
	} {
		err := store.View(t.Context(), func(tx *state.Tx) error {
			req := &state.Request{Ref: ref, Cause: revision.Cause{Key: "key"}}
			svc := &state.Service{
				Ref: ref, Life: state.Present, Newest: 3, Planned: 3, Goal: 2, Serving: 2,
				Order: revision.Order{Newest: 2, Step: 2}, Waiters: []state.Waiter{{Cause: req.Cause}},
			}
			planned := &revision.Revision{Ref: ref, Number: 3, Stages: map[events.Stage]api.Stage{}}
			enqueue(tx, planned, events.StageBuild, state.Message{})
			if c.failed {
				planned.Stages[events.StageSeed] = api.Stage{State: api.StateFailed}
			}
			tx.PutRequest(req)
			tx.PutRevision(planned)
			live := revision.Order{Newest: c.newest, Step: c.step}
			if outrun := Outrun(tx, svc, c.number, live); outrun != c.outrun {
				t.Errorf("%s: outrun is %v", name, outrun)
			}
			if !c.outrun {
				return nil
			}
			FallBehind(tx, svc, c.number, live)
			status, _ := Current(tx, svc)
			outcome := tx.Request(ref.Namespace, "key").Outcome
			if status.Phase != api.PhaseDegraded || status.Reason != fault.RecordBehind || outcome == nil || outcome.Phase != api.PhaseSuperseded {
				t.Errorf("%s: the status is %+v, and the request's outcome %+v", name, status, outcome)
			}
			if tx.Task(RevisionTask(events.StageBuild, ref, 3)) != nil || svc.Order.Step != 0 || RefuseIfBehind(svc, events.RequestScaled) == nil {
				t.Errorf("%s: work can go on for %+v", name, svc)
			}
			if svc.SetGoal(0); !live.Before(svc.Order) {
				t.Errorf("%s: a deletion has the order %v, which the cluster would refuse", name, svc.Order)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

package planner

import (
	"context"
	"time"

	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/intake"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// buildsOnEarlier reports whether a request's meaning depends on those before it.
func buildsOnEarlier(name events.Name) bool {
	return name == events.RequestPatched || name == events.RequestRolledBack || name == events.RequestReplayed
}

// recordEarlier records the service's earlier requests that are still only in
// the stream, perhaps in another planner's hands, so that [awaitTurn] sees them.
func (p *planner) recordEarlier(ctx context.Context, task *state.Task) error {
	backlog, err := p.Bus.Backlog(ctx, events.StagePlan)
	if err != nil || backlog.Floor+1 >= task.Place.Sequence {
		return err
	}
	var earlier []bus.Stored
	err = p.Bus.Scan(ctx, task.ID.Ref, backlog.Floor, func(m bus.Stored) bool {
		if _, name, _ := events.ParseSubject(m.Subject); name.IsRequest() && m.Sequence < task.Place.Sequence {
			earlier = append(earlier, m)
		}
		return m.Sequence < task.Place.Sequence
	})
	if err != nil {
		return err
	}
	// A bad one is left for its own delivery to reject.
	for _, m := range earlier {
		e, err := bus.Decode(m.Header, m.Body)
		if err != nil {
			continue
		}
		in, err := intake.Read(m.Subject, e, p.Config.Limits.DocumentBytes)
		if err != nil {
			continue
		}
		if err := p.record(ctx, in, m); err != nil && fault.Of(err).Kind != fault.KindPermanent {
			return err
		}
	}
	return nil
}

// awaitTurn holds a request back until the earlier ones have been planned. A
// rollback or a replay is a repair, and does not wait for one that is failing.
func awaitTurn(tx *state.Tx, svc *state.Service, req *state.Request, task *state.Task) error {
	for _, other := range tx.Tasks(events.StagePlan, svc.Ref) {
		ahead := other.Place.Before(task.Place) && !other.Place.Before(svc.Place)
		if ahead && (req.Event == events.RequestPatched || other.Failures == 0) {
			return fault.Waiting(fault.WaitingForRequest, patience(tx, task),
				"waiting for the earlier request %s to be planned; applying a whole document would overtake it", other.Signal.ID)
		}
	}
	return nil
}

// patience looks again soon after a short wait, and seldom after a long one.
func patience(tx *state.Tx, task *state.Task) time.Duration {
	return min(max(tx.Now.Sub(task.CreatedAt)/4, 20*time.Millisecond), 5*time.Second)
}

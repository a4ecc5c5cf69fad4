package planner

import (
	"context"
	"slices"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/intake"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// buildsOnEarlier reports whether a request's meaning depends on those before it.
func buildsOnEarlier(name events.Name) bool {
	return name != events.RequestCreated && name != events.RequestDeleted
}

// recordEarlier records the service's earlier requests that are still only in
// the stream, perhaps in another planner's hands, so that [awaitTurn] sees them.
func (p *planner) recordEarlier(ctx context.Context, task *state.Task) error {
	earlier, err := p.Bus.Ahead(ctx, task.ID.Ref, task.Place.Sequence)
	if err != nil {
		return err
	}
	for _, m := range earlier {
		// A bad one is left for its own delivery to reject.
		in, err := intake.ReadStored(m, p.Config.Limits.DocumentBytes)
		if err != nil || !in.Name.IsRequest() {
			continue
		}
		if err := p.record(ctx, in, m); err != nil && fault.Of(err).Kind != fault.KindPermanent {
			return err
		}
	}
	return nil
}

const (
	// A patch or a refresh waits through so many failures of an earlier request, which is about two seconds.
	patchPatience = 4
	// A rollback or a replay is a repair: it waits for no failure, and only this long.
	repairPatience = 3 * time.Second
)

// awaitTurn holds a request back until the earlier ones have been planned, or
// are in such trouble that this one may well be the cure.
func awaitTurn(tx *state.Tx, svc *state.Service, req *state.Request, task *state.Task) error {
	ahead := slices.DeleteFunc(tx.Tasks(events.StagePlan, svc.Ref), func(other *state.Task) bool {
		troubled := other.Failures >= patchPatience
		if req.Event != events.RequestPatched && req.Event != events.RequestRefreshed {
			troubled = other.Failures > 0 || tx.Now.Sub(task.CreatedAt) > repairPatience
		}
		return troubled || !other.Place.Before(task.Place) || other.Place.Before(svc.Place) && !isOperation(other)
	})
	if len(ahead) == 0 {
		return nil
	}
	first := slices.MinFunc(ahead, func(a, b *state.Task) int { return a.Place.Compare(b.Place) })
	return fault.Waiting(fault.WaitingForRequest, max(time.Duration(len(ahead))*shortestPause, min(patience(tx, first.UpdatedAt), time.Second)),
		"waiting for the earlier request %s to be planned; applying a whole document would overtake it", first.Signal.ID)
}

const shortestPause = 10 * time.Millisecond

// patience looks again soon after a short wait, and seldom after a long one.
func patience(tx *state.Tx, since time.Time) time.Duration {
	return min(max(tx.Now.Sub(since)/4, shortestPause), 5*time.Second)
}

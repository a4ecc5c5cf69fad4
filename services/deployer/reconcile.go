package deployer

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/scope"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

const removalPoll = 250 * time.Millisecond

// reconcile moves one service towards its goal, and records what it sees. It
// returns when to look again even if nothing changes, or 0.
func (o *owner) reconcile(ctx context.Context, ref events.Ref) (time.Duration, error) {
	if ref.Kind == events.KindAttachedModel {
		return o.attend(ctx, ref)
	}
	h, sighted := o.holding(ref), o.wasSighted(ref)
	var svc *state.Service
	var goal target.Goal
	var holds bool
	// revisions is read only if nothing is to run.
	var revisions []*revision.Revision
	var hosted *guests
	var applicants []events.Ref
	err := o.Store.View(ctx, func(tx *state.Tx) error {
		tx.PrefetchOwned(ref, 0)
		svc = tx.Service(ref)
		goal = target.Goal{Ref: ref, Order: svc.Order, Revision: tx.Revision(ref, svc.Goal), Serving: tx.Revision(ref, svc.Serving), Running: svc.Running}
		if svc.Canary != nil {
			goal.Canary, goal.Promoted = svc.Canary.Percent, svc.Canary.Promoted
		}
		if revisions = nil; svc.Goal == 0 && svc.Life != state.Absent {
			revisions = tx.Revisions(ref)
		}
		holds = h != nil && !h.claim.IsLost() && tx.Fence(h.claim) == nil
		if applicants = lifecycle.Admissible(tx, ref); holds {
			hosted = guestsOf(tx, goal)
		}
		return nil
	})
	if err == nil {
		err = o.admit(ctx, applicants)
	}
	switch {
	case err != nil:
		return 0, err
	case svc.Order.Step == 0:
		// No goal was ever set. Whatever the target holds is from a record since lost, and is left running.
		return 0, nil
	case svc.Life == state.Absent:
		o.drop(ref)
		if !sighted {
			return 0, nil
		}
		return 0, o.sweep(ctx, svc)
	case !holds:
		if err := o.hold(ctx, ref); err != nil {
			return 0, err
		}
		// The goal was read before the claim, and the last owner may have moved past it.
		return o.reconcile(ctx, ref)
	}

	again, err := o.within(ctx, ref, func(ctx context.Context) (time.Duration, error) {
		switch {
		case svc.Life == state.Deleting:
			return o.remove(ctx, h, svc, revisions)
		case ref.Kind == events.KindSizingRequest:
			return o.size(ctx, h, svc, goal)
		case slices.ContainsFunc(revisions, func(rev *revision.Revision) bool { return rev.TakesFrom != "" }):
			// There is no revision to go back to, and taking it down would stop what the other installation left serving.
			return 0, nil
		}
		return o.sync(ctx, h, svc, goal, hosted)
	})
	if scope.Lost(err) {
		return 0, o.recordAway(ctx, h, svc, fault.Of(err))
	}
	return again, err
}

func (o *owner) sync(ctx context.Context, h *holding, svc *state.Service, goal target.Goal, hosted *guests) (time.Duration, error) {
	if hosted != nil {
		if hosted.ledger == nil {
			if err := o.open(ctx, h, hosted); err != nil {
				return 0, err
			}
		}
		goal.Roster = hosted.roster()
	}
	report, syncErr := o.target.Sync(ctx, goal)
	if syncErr != nil {
		report = target.Report{Problem: fault.Of(syncErr), Wanted: 1}
	}
	if goal.Revision == nil || ctx.Err() != nil {
		return report.Recheck, syncErr
	}
	look := observation{
		Report: report, rev: goal.Revision, holding: h, gained: o.Scope.Gained(svc.Ref.Namespace),
		blind: syncErr != nil && report.Problem.Kind != fault.KindPermanent,
	}
	var again time.Duration
	err := o.commit(ctx, h, svc, func(tx *state.Tx, svc *state.Service) {
		forgetAway(tx, svc)
		again = look.record(tx, svc)
	})
	if hosted != nil && err == nil && syncErr == nil {
		var poll time.Duration
		poll, err = o.recordGuests(ctx, h, hosted, report)
		again = target.Sooner(again, poll)
	}
	return target.Sooner(again, report.Recheck), cmp.Or(err, syncErr)
}

func (o *owner) remove(ctx context.Context, h *holding, svc *state.Service, revisions []*revision.Revision) (time.Duration, error) {
	if gone, err := o.target.Remove(ctx, svc.Ref, svc.Order, target.Gateways(revisions...)...); err != nil || !gone {
		return removalPoll, err
	}
	if done, err := o.dismiss(ctx, h, svc); err != nil || !done {
		return removalPoll, err
	}
	return o.finishRemoval(ctx, h, svc, revisions)
}

// sweep removes what a stale deployer has made after the deletion.
func (o *owner) sweep(ctx context.Context, tombstone *state.Service) error {
	_, err := o.within(ctx, tombstone.Ref, func(ctx context.Context) (time.Duration, error) {
		_, err := o.target.Remove(ctx, tombstone.Ref, tombstone.Order)
		return 0, err
	})
	if err != nil {
		o.sight(tombstone.Ref) // for the next visit
	}
	if scope.Lost(err) {
		return nil
	}
	return err
}

// commit writes only if the service is as it was before the target was asked.
// If it has changed, the watch brings it round again.
func (o *owner) commit(ctx context.Context, h *holding, seen *state.Service, write func(*state.Tx, *state.Service)) error {
	var after *state.Service
	err := o.Commit(ctx, func(tx *state.Tx) error {
		tx.PrefetchOwned(seen.Ref, seen.Goal)
		if err := tx.Fence(h.claim); err != nil {
			return err
		}
		after = seen
		if svc := tx.Service(seen.Ref); reflect.DeepEqual(svc, seen) {
			write(tx, svc)
			after = tx.Service(seen.Ref)
		}
		return nil
	})
	if err == nil {
		o.logChange(seen, after)
	}
	return err
}

func (o *owner) logChange(before, after *state.Service) {
	log := o.Logger(before.Ref, cmp.Or(before.Goal, before.Newest))
	switch {
	case after.Life != before.Life:
		log.Info().Msg("removed")
	case after.Serving != before.Serving:
		log.Info().Str("url", after.URL).Msg("ready")
	case after.Goal != before.Goal:
		log.Warn().Int("servingRevision", after.Serving).Msg("the rollout failed")
	case after.Degraded != nil && before.Degraded == nil:
		log.Warn().Str("reason", string(after.Degraded.Reason)).Msg("degraded")
	case after.Degraded == nil && before.Degraded != nil:
		log.Info().Msg("recovered")
	}
}

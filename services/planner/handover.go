package planner

import (
	"context"
	"slices"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// noteRival lets a draft take its service over from the installation that runs it now, if that is another.
func (p *planner) noteRival(ctx context.Context, draft *revision.Revision) (err error) {
	if p.inputs.Cluster == nil {
		return nil
	}
	draft.TakesFrom, err = p.inputs.Cluster.RivalOf(ctx, draft.Ref, p.Config.Installation())
	if draft.TakesFrom == "" || len(p.Config.Scope.Namespaces) > 0 {
		return err
	}
	// A cluster-wide installation accepts nothing while it keeps out, so a request that has waited is older than the other's work.
	return p.Store.View(ctx, func(tx *state.Tx) error {
		if slices.ContainsFunc(tx.Tasks(events.StagePlan, draft.Ref), func(t *state.Task) bool {
			return t.Status.State == api.StateRunning && t.Status.Reason == fault.WaitingForScope
		}) {
			draft.TakesFrom = ""
		}
		return nil
	})
}

// outranked reports whether the service is another installation's, and only a new revision can take it over.
func outranked(draft, newest *revision.Revision, floor int) bool {
	return draft.TakesFrom != "" && newest != nil && !newest.MayTake(draft.TakesFrom, floor)
}

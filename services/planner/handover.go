package planner

import (
	"context"

	"github.com/slipway-ml/slipway/internal/revision"
)

// noteRival lets a draft take its service over from the installation that runs it now, if that is another.
func (p *planner) noteRival(ctx context.Context, draft *revision.Revision) (err error) {
	if p.inputs.Cluster != nil {
		draft.TakesFrom, err = p.inputs.Cluster.RivalOf(ctx, draft.Ref, p.Config.Installation())
	}
	return err
}

// outranked reports whether the service is another installation's, and only a new revision can take it over.
func outranked(draft, newest *revision.Revision, floor int) bool {
	return draft.TakesFrom != "" && newest != nil && !newest.MayTake(draft.TakesFrom, floor)
}

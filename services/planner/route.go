package planner

import (
	"context"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/route"
	"github.com/slipway-ml/slipway/internal/state"
)

// planRoute gives a draft its route. A rollback keeps the one that it had, if that is still allowed.
func (p *planner) planRoute(ctx context.Context, draft *revision.Revision) error {
	if draft.RollbackOf != 0 && draft.Route != nil {
		return route.Admit(p.Config.Kubernetes, draft.Ref, draft.Document.Spec.Route)
	}
	r, notices, err := p.resolveRoute(ctx, draft)
	draft.Route, draft.Notices = r, append(draft.Notices, notices...)
	return err
}

// resolveRoute returns the route that the settings and the cluster give a revision now.
func (p *planner) resolveRoute(ctx context.Context, rev *revision.Revision) (*revision.Route, []string, error) {
	if !rev.Defaults.OnCluster() || p.inputs.Cluster == nil {
		return nil, nil, nil
	}
	return route.Resolve(ctx, p.inputs.Cluster, p.Config.Kubernetes, rev.Ref, rev.Spec())
}

// mendRoute gives a failed revision that is to run again the route of today's settings. Its old one is not in force.
func mendRoute(tx *state.Tx, rev *revision.Revision, r *revision.Route) error {
	if len(rev.FailedStages()) == 0 {
		return nil
	}
	rev.Route = r
	return claimRoute(tx, rev)
}

package stage

import (
	"context"
	"maps"
	"sync"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/metrics"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// census counts services by phase. Whatever changes a phase also writes the
// service's record, so only those written since the last count are read again.
type census struct {
	mu    sync.Mutex
	known map[events.Ref]counted
}

type counted struct {
	version int64
	// phase is empty for a tombstone.
	phase api.Phase
}

// take keeps what it has read even if time runs out, so that the next call goes on from there.
func (c *census) take(ctx context.Context, store *state.Store) (metrics.Census, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	versions, err := store.ServiceVersions(ctx)
	if err != nil {
		return nil, err
	}
	if c.known == nil {
		c.known = map[events.Ref]counted{}
	}
	maps.DeleteFunc(c.known, func(ref events.Ref, was counted) bool { return versions[ref] != was.version })
	count := metrics.Census{}
	for ref, version := range versions {
		if _, ok := c.known[ref]; !ok {
			err := store.View(ctx, func(tx *state.Tx) error {
				c.known[ref] = counted{version: version, phase: phaseOf(tx, tx.Service(ref))}
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
		if phase := c.known[ref].phase; phase != "" {
			count[metrics.Group{Kind: ref.Kind, Namespace: ref.Namespace, Phase: phase}]++
		}
	}
	return count, nil
}

func phaseOf(tx *state.Tx, svc *state.Service) api.Phase {
	if svc.Life == state.Deleting {
		return api.PhaseDeleting
	}
	if rev := tx.Revision(svc.Ref, svc.Newest); rev != nil {
		return lifecycle.Status(tx, svc, rev).Phase
	}
	if lifecycle.Behind(svc) {
		return api.PhaseDegraded
	}
	return ""
}

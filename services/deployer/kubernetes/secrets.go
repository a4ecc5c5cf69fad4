package kubernetes

import (
	"context"

	"github.com/slipway-ml/slipway/internal/secretcopy"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

// provideSecrets makes the copies that the goal's pods lack, as after a deletion that no deployer saw.
// A failure holds nothing back: if a pod misses the Secret, its diagnosis says so.
func (t *Target) provideSecrets(ctx context.Context, goal target.Goal) {
	if len(t.secrets.Names()) == 0 {
		return
	}
	if err := t.secrets.Provide(ctx, goal.Ref, secretcopy.Named(goal.Revision, goal.Serving)); err != nil && ctx.Err() == nil {
		t.log.Warn().Err(err).Str("namespace", goal.Ref.Namespace).Msg("cannot copy a Secret")
	}
}

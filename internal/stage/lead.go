package stage

import (
	"context"
	"errors"

	"github.com/slipway-ml/slipway/internal/state"
)

// Lead does a duty whenever this process is the one that holds it, until ctx ends. The
// duty's context ends with the lease; a write that must not outlive that needs the fence.
func (e Env) Lead(ctx context.Context, duty string, do func(context.Context, *state.Claim)) {
	for {
		claim, err := e.Store.ClaimDuty(ctx, duty)
		if err == nil {
			leading, cancel := context.WithCancel(ctx)
			stop := claim.OnLost(cancel)
			do(leading, claim)
			stop()
			cancel()
			go claim.Release()
		} else if !errors.Is(err, state.ErrClaimed) {
			e.warn(ctx, err, "cannot claim the duty "+duty)
		}
		if !Sleep(ctx, retryPause) {
			return
		}
	}
}

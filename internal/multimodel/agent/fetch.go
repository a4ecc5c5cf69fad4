package agent

import (
	"context"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/multimodel"
)

// fetch returns where an entry's files are. It tries again within the timeout, and holds no slot while it waits to.
func (a *Agent) fetch(ctx context.Context, m *model, e multimodel.Entry) (string, error) {
	if !validName(e.ServedName) {
		return "", fault.Permanent(fault.LoadFailed, "%q cannot be a served name", e.ServedName)
	}
	if a.traits.Downloads {
		return "", nil
	}
	// Time in the queue does not count.
	left := a.o.Timeout
	for wait := a.pace.pause; ; wait = min(2*wait, maxPause) {
		if err := a.loads.Acquire(ctx, 1); err != nil {
			return "", err
		}
		began := time.Now()
		try, cancel := context.WithTimeout(ctx, left)
		path, err := a.files.fetch(try, e)
		late := try.Err() != nil
		cancel()
		a.loads.Release(1)
		if err == nil || ctx.Err() != nil {
			return path, err
		}
		why := fault.Of(err)
		wait = max(wait, why.After)
		if left -= time.Since(began) + wait; !late && why.Kind == fault.KindPermanent {
			return "", why
		} else if left <= 0 {
			return "", fault.Permanent(fault.LoadTimeout, "the files did not arrive within multiModel.loadTimeout (%s): %w", a.o.Timeout, err)
		}
		a.note(m, e, why)
		sleep(ctx, wait)
	}
}

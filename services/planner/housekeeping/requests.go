package housekeeping

import (
	"context"
	"slices"

	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/intake"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// request is as much of one as it takes to forget it.
type request struct {
	key   string
	event eventID
}

type eventID struct{ source, id string }

// expireRequests forgets an idempotency key only once the stream has no copy of its event, which could be delivered and run again.
func (p *pass) expireRequests(ctx context.Context) error {
	life := max(p.Requests, config.Lifetime(p.Config.NATS.MaxAge))
	if life == config.Forever {
		return nil
	}
	old := map[events.Ref][]request{}
	err := p.Store.EachRequest(ctx, func(r *state.Request) error {
		// An outside result has no outcome of its own.
		if (r.Outcome != nil || r.ExternalKey != "") && life.Over(r.AcceptedAt, p.now) {
			old[r.Ref] = append(old[r.Ref], request{r.Cause.Key, eventID{r.Cause.Source, r.Cause.ID}})
		}
		return nil
	})
	for ref, requests := range old {
		if err == nil {
			err = p.forget(ctx, ref, requests)
		}
	}
	return err
}

func (p *pass) forget(ctx context.Context, ref events.Ref, requests []request) error {
	err := p.Store.View(ctx, func(tx *state.Tx) error {
		requests = slices.DeleteFunc(requests, func(r request) bool { return isOwners(tx, ref, r.key) })
		return nil
	})
	if err != nil || len(requests) == 0 {
		return err
	}
	// A repeat is younger than its key, and nats.maxAge may have been longer once.
	streamed := map[eventID]bool{}
	err = p.Bus.Scan(ctx, ref, 0, func(m bus.Stored) bool {
		if e, err := bus.Decode(m.Header, m.Body); err == nil {
			cause := intake.CauseOf(e)
			streamed[eventID{cause.Source, cause.ID}] = true
		}
		return true
	})
	if err != nil {
		return err
	}
	requests = slices.DeleteFunc(requests, func(r request) bool { return streamed[r.event] })
	return inBatches(ctx, p, "requests", requests, func(tx *state.Tx, r request) bool {
		if isOwners(tx, ref, r.key) {
			return false
		}
		tx.DeleteRequest(ref, r.key)
		return true
	})
}

// isOwners reports whether a custom resource stands on the request. Without its key, the resource would be pinned anew.
func isOwners(tx *state.Tx, ref events.Ref, key string) bool {
	owner := tx.Service(ref).Owner
	return owner != nil && owner.Request == key
}

// expireVouchers drops those whose request never came, and can no longer come, out of the stream.
func (p *pass) expireVouchers(ctx context.Context) error {
	stale := func(v state.Found[state.Voucher]) bool { return p.now.Sub(v.Record.At) > p.Config.NATS.MaxAge+day }
	return sweep(ctx, p, "vouchers", state.Vouchers, stale, func(_ *state.Tx, v state.Found[state.Voucher]) bool { return stale(v) })
}

package intake

import (
	"context"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
)

// Door takes the events that do not come over NATS.
type Door struct {
	Store *state.Store
	Bus   *bus.Bus
	Rates *Rates
}

// Submit puts an event in the stream, which gives it a place, and then in the record.
// A repeat costs nothing. One that comes too fast leaves no trace, so may be sent again.
func (d Door) Submit(ctx context.Context, in Event, by api.Requester) error {
	return d.submit(ctx, in, state.Voucher{By: by})
}

// SubmitResult is [Door.Submit] for the service that a SizingRequest has found, in the name of whoever asked for that.
func (d Door) SubmitResult(ctx context.Context, in Event, by api.Requester, sizer revision.Sizer) error {
	return d.submit(ctx, in, state.Voucher{By: by, SizedBy: &sizer})
}

func (d Door) submit(ctx context.Context, in Event, voucher state.Voucher) error {
	var known *state.Request
	_, err := d.Store.Update(ctx, func(tx *state.Tx) (err error) {
		if known, err = in.Find(tx); known != nil || err != nil {
			return err
		}
		if err := d.Rates.Take(in.Ref.Namespace, tx.Now); err != nil {
			return err
		}
		voucher.DataDigest, voucher.At = in.dataDigest(), tx.Now
		tx.PutVoucher(in.Ref.Namespace, in.Cause.Key, &voucher)
		return nil
	})
	if err != nil || known != nil {
		return err
	}
	place, err := d.Bus.Append(ctx, in.Message)
	if err == nil {
		place, err = in.FirstPlace(ctx, d.Bus, place)
	}
	if err != nil {
		return err
	}
	_, err = d.Store.Update(ctx, func(tx *state.Tx) error {
		_, err := in.Record(tx, place)
		return err
	})
	return err
}

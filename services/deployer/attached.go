package deployer

import (
	"context"
	"time"

	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/scope"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// attend moves an attached model on. It has no owner: its host's owner speaks to the replicas, and the rest is the record's.
func (o *owner) attend(ctx context.Context, ref events.Ref) (time.Duration, error) {
	var before, svc *state.Service
	err := o.Commit(ctx, func(tx *state.Tx) error {
		if before, svc = tx.Service(ref), tx.Service(ref); svc.Life != state.Absent {
			lifecycle.Attend(tx, svc)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	o.logChange(before, svc)
	if svc.Life != state.Deleting || svc.Attached != nil && len(svc.Attached.Seats) > 0 {
		return 0, nil
	}
	again, err := o.within(ctx, ref, func(ctx context.Context) (time.Duration, error) {
		// Seeding may have left Jobs and copies of Secrets.
		if gone, err := o.target.Remove(ctx, ref, svc.Order); err != nil || !gone {
			return removalPoll, err
		}
		return 0, o.Commit(ctx, func(tx *state.Tx) error {
			if now := tx.Service(ref); now.Life == state.Deleting && now.Order == svc.Order {
				lifecycle.Detached(tx, now)
			}
			return nil
		})
	})
	if scope.Lost(err) {
		return 0, nil
	}
	return again, err
}

// admit gives a host's applicants their turns, one after the other, so that the longest waiting gets room first.
func (o *owner) admit(ctx context.Context, applicants []events.Ref) error {
	for _, ref := range applicants {
		if _, err := o.attend(ctx, ref); err != nil {
			return err
		}
	}
	return nil
}

// dismiss deletes the models of a host whose replicas are gone, if the deletion cascades, and frees every seat. It reports whether all that is done.
func (o *owner) dismiss(ctx context.Context, h *holding, host *state.Service) (done bool, err error) {
	var guests []*state.Service
	var seats []*state.Seat
	var hosted bool
	err = o.Store.View(ctx, func(tx *state.Tx) error {
		if hosted = tx.Ledger(host.Ref) != nil; hosted {
			seats = tx.Seats(host.Ref)
		}
		if host.Cascade {
			guests = lifecycle.GuestsOf(tx, host)
		}
		return nil
	})
	for i := 0; err == nil && i < len(guests); i++ {
		err = o.fenced(ctx, h, func(tx *state.Tx) { lifecycle.Dismiss(tx, host, tx.Service(guests[i].Ref)) })
	}
	if err == nil && hosted {
		err = o.fenced(ctx, h, func(tx *state.Tx) { tx.DeleteLedger(host.Ref) })
		o.wake(host.Ref, seats)
	}
	return len(guests) == 0, err
}

func (o *owner) fenced(ctx context.Context, h *holding, write func(*state.Tx)) error {
	return o.Commit(ctx, func(tx *state.Tx) error {
		write(tx)
		return tx.Fence(h.claim)
	})
}

func (o *owner) wake(host events.Ref, seats []*state.Seat) {
	for _, seat := range seats {
		o.queue.Add(events.AttachedModel(host.Namespace, seat.Model))
	}
}

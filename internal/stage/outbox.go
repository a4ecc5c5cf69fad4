package stage

import (
	"context"
	"slices"
	"time"

	"github.com/slipway-ml/slipway/internal/state"
)

const relayEvery = 2 * time.Second

// Commit runs a transaction and publishes what it sent. If only the publishing
// fails there is no error: the relay will see to it.
func (e Env) Commit(ctx context.Context, fn func(*state.Tx) error) error {
	var ended state.Endings
	sent, err := e.Store.Update(ctx, func(tx *state.Tx) error {
		if err := fn(tx); err != nil {
			return err
		}
		ended = tx.Endings()
		return nil
	})
	if err != nil {
		return err
	}
	e.reportCommit(ended, sent)
	if err := e.publish(ctx, sent); err != nil {
		e.Log.Warn().Err(err).Msg("events are left in the outbox")
	}
	return nil
}

// publish sends messages in order, and takes them out of the outbox.
func (e Env) publish(ctx context.Context, messages []state.Message) error {
	for batch := range slices.Chunk(messages, 100) {
		for _, m := range batch {
			if err := e.Bus.Publish(ctx, m); err != nil {
				return err
			}
		}
		_, err := e.Store.Update(ctx, func(tx *state.Tx) error {
			for _, m := range batch {
				tx.MarkPublished(m)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// relay publishes what a crash or an outage left in the outbox: at start all
// of it, and then what has lain there for a whole round. Every process relays,
// and the stream drops the repeats.
func (l *loop) relay(ctx context.Context) {
	var seen map[string]bool
	for {
		var stuck []state.Message
		err := l.Store.View(ctx, func(tx *state.Tx) error {
			now := map[string]bool{}
			for _, m := range tx.Outbox() {
				now[m.ID] = true
				if seen == nil || seen[m.ID] {
					stuck = append(stuck, m)
				}
			}
			seen = now
			return nil
		})
		if err == nil {
			err = l.publish(ctx, stuck)
		}
		l.warn(ctx, err, "cannot relay the outbox")
		if !Sleep(ctx, relayEvery) {
			return
		}
	}
}

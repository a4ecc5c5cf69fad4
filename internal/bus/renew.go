package bus

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-ml/slipway/pkg/events"
)

// Renew replaces the stream by an empty one with the same settings, whose places come after all earlier ones.
func (b *Bus) Renew(ctx context.Context) error {
	if err := b.ensureStream(ctx); err != nil {
		return err
	}
	old, err := b.stream(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 4*callTimeout)
	defer cancel()
	if err := b.js.DeleteStream(ctx, events.Stream); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return unavailable(err)
	}
	if _, err := b.js.CreateOrUpdateStream(ctx, old.CachedInfo().Config); err != nil {
		return unavailable(err)
	}
	return nil
}

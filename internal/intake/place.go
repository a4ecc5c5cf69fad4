package intake

import (
	"context"

	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/state"
)

// ReadStored is [Read] for a message of the stream.
func ReadStored(m bus.Stored, maxBytes int) (Event, error) {
	e, err := bus.Decode(m.Header, m.Body)
	if err != nil {
		return Event{}, err
	}
	return Read(m.Subject, e, maxBytes)
}

// FirstPlace is the place of the event's first copy in the stream, given that of any. The first may be in
// the hands of a planner that has died, and a repeat must not lift it above the requests that came between.
func (in Event) FirstPlace(ctx context.Context, b *bus.Bus, place state.Place) (state.Place, error) {
	ahead, err := b.Ahead(ctx, in.Ref, place.Sequence)
	for _, m := range ahead {
		if m.Subject != in.Message.Subject {
			continue
		}
		if first, err := ReadStored(m, len(m.Body)); err == nil && first.Cause.Key == in.Cause.Key && first.dataDigest() == in.dataDigest() {
			return state.Place{Stream: place.Stream, Sequence: m.Sequence}, nil
		}
	}
	return place, err
}

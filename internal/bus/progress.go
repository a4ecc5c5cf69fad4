package bus

import (
	"context"
	"encoding/json"

	"github.com/nats-io/nats.go"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/pkg/events"
)

// progressSubject lies outside the stream, which would otherwise store every tick.
func progressSubject(ref events.Ref) string {
	return "slipway-progress." + ref.Namespace + "." + ref.Kind + "." + ref.Name
}

// Report tells whoever is listening now. Nothing depends on its arrival.
func (b *Bus) Report(ref events.Ref, p api.Progress) {
	if data, err := json.Marshal(p); err == nil {
		_ = b.conn.Publish(progressSubject(ref), data)
	}
}

// Progress delivers a service's reports until ctx ends, and drops those that the reader is too slow for.
func (b *Bus) Progress(ctx context.Context, ref events.Ref) (<-chan api.Progress, error) {
	reports := make(chan api.Progress, 256)
	sub, err := b.conn.Subscribe(progressSubject(ref), func(msg *nats.Msg) {
		var p api.Progress
		if json.Unmarshal(msg.Data, &p) != nil {
			return
		}
		select {
		case reports <- p:
		default:
		}
	})
	if err != nil {
		return nil, unavailable(err)
	}
	context.AfterFunc(ctx, func() { _ = sub.Unsubscribe() })
	return reports, nil
}

package bus

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// importedHeader is what NATS puts on a message from another account, as each team's is.
const importedHeader = "Nats-Request-Info"

// RescueCollisions stores each team's message that the stream drops because one on another
// subject had the same Nats-Msg-Id: the stream has a single window of ids for all teams.
func (b *Bus) RescueCollisions(ctx context.Context, failed func(error)) (stop func(), err error) {
	sub, err := b.conn.QueueSubscribe(AllEvents, "collisions", func(msg *nats.Msg) {
		if msg.Header.Get(importedHeader) == "" || msg.Header.Get(jetstream.MsgIDHeader) == "" {
			return
		}
		if err := b.rescue(ctx, msg); err != nil && ctx.Err() == nil {
			failed(fmt.Errorf("a team's message on %s: %w", msg.Subject, err))
		}
	})
	if err != nil {
		return nil, unavailable(err)
	}
	// If this fails, the subscription is sent again once the connection is back.
	_ = b.conn.FlushTimeout(callTimeout)
	return func() { _ = sub.Unsubscribe() }, nil
}

func (b *Bus) rescue(ctx context.Context, msg *nats.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	again := &nats.Msg{Subject: msg.Subject, Data: msg.Data, Header: msg.Header}
	again.Header.Del(importedHeader)
	// The answer to a repeat says which message has the id.
	ack, err := b.js.PublishMsg(ctx, again)
	if err != nil || !ack.Duplicate {
		return err
	}
	stream, err := b.stream(ctx)
	if err != nil {
		return err
	}
	if holder, err := stream.GetMsg(ctx, ack.Sequence); err != nil || holder.Subject == msg.Subject {
		return err
	}
	_, err = b.js.PublishMsg(ctx, again, jetstream.WithMsgID(msg.Subject+" "+again.Header.Get(jetstream.MsgIDHeader)))
	return err
}

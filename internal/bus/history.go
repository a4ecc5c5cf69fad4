package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-ml/slipway/pkg/events"
)

// Stored is a message of the stream.
type Stored struct {
	Subject  string
	Header   nats.Header
	Body     []byte
	Sequence uint64
	Time     time.Time
}

// Scan visits a service's messages that come after a sequence, in order, until
// visit returns false or there are no more.
func (b *Bus) Scan(ctx context.Context, ref events.Ref, after uint64, visit func(Stored) bool) error {
	stream, err := b.stream(ctx)
	if err != nil {
		return err
	}
	for {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		msg, err := stream.GetMsg(call, after+1, jetstream.WithGetMsgSubject(ref.Subject("*")))
		cancel()
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		} else if err != nil {
			return unavailable(err)
		}
		if !visit(Stored{Subject: msg.Subject, Header: msg.Header, Body: msg.Data, Sequence: msg.Sequence, Time: msg.Time}) {
			return nil
		}
		after = msg.Sequence
	}
}

// Ahead returns a service's messages that lie before a sequence, and that no planner may have dealt with yet.
func (b *Bus) Ahead(ctx context.Context, ref events.Ref, sequence uint64) (ahead []Stored, err error) {
	backlog, err := b.Backlog(ctx, events.StagePlan)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		err = nil // then none has been dealt with
	}
	if err != nil || backlog.Floor+1 >= sequence {
		return nil, err
	}
	err = b.Scan(ctx, ref, backlog.Floor, func(m Stored) bool {
		if m.Sequence < sequence {
			ahead = append(ahead, m)
		}
		return m.Sequence < sequence
	})
	return ahead, err
}

// Follow visits all of a service's messages, and then each new one, until ctx ends.
func (b *Bus) Follow(ctx context.Context, ref events.Ref, visit func(Stored)) error {
	consumer, err := b.js.OrderedConsumer(ctx, events.Stream, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{ref.Subject("*")}, InactiveThreshold: 30 * time.Second,
	})
	if err != nil {
		return unavailable(err)
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(16))
	if err != nil {
		return unavailable(err)
	}
	defer messages.Stop()
	for {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return unavailable(err)
		}
		visit(Stored{Subject: msg.Subject(), Header: msg.Headers(), Body: msg.Data()})
	}
}

package bus

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-ml/slipway/pkg/events"
)

// Unseen is the end of the stream that no planner has been given yet.
type Unseen struct {
	// First are its first messages, without their bodies.
	First []Stored
	// More counts the messages after those, from the sequence Next on.
	More int
	Next uint64
}

// Unseen reads at most limit messages, and takes none from the planners.
func (b *Bus) Unseen(ctx context.Context, limit int) (Unseen, error) {
	stream, err := b.stream(ctx)
	if err != nil {
		return Unseen{}, err
	}
	consumer, err := stream.Consumer(ctx, consumerName(events.StagePlan))
	if err != nil {
		return Unseen{}, unavailable(err)
	}
	info := consumer.CachedInfo()
	unseen := Unseen{More: int(info.NumPending), Next: info.Delivered.Stream + 1}
	for unseen.More > 0 && len(unseen.First) < limit {
		msg, err := stream.GetMsg(ctx, unseen.Next, jetstream.WithGetMsgSubject(AllEvents))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			unseen.More = 0 // they have expired meanwhile
			break
		} else if err != nil {
			return Unseen{}, unavailable(err)
		}
		unseen.First = append(unseen.First, Stored{Subject: msg.Subject, Sequence: msg.Sequence, Time: msg.Time})
		unseen.More, unseen.Next = unseen.More-1, msg.Sequence+1
	}
	return unseen, nil
}

package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

const (
	// ackWait is how long a dead worker's message lies before another gets it.
	ackWait = 6 * time.Second
	// pullFor bounds one pull, which a restart of NATS forgets without a word.
	pullFor = 5 * time.Second
)

// Consumer is a stage's durable queue, shared by all of its processes.
type Consumer struct {
	bus      *Bus
	config   jetstream.ConsumerConfig
	consumer jetstream.Consumer
	broken   bool
}

// consumerName has a version, because some of a consumer's settings can never be changed.
func consumerName(stage events.Stage) string { return string(stage) + "-v1" }

// Consume makes the stage's consumer of the subjects, if it is missing.
func (b *Bus) Consume(ctx context.Context, stage events.Stage, subjects []string) (*Consumer, error) {
	c := &Consumer{bus: b, config: jetstream.ConsumerConfig{
		Durable: consumerName(stage), FilterSubjects: subjects, AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait,
		// Attempts are counted in etcd, and work that waits must not stall what is behind it.
		MaxDeliver: -1, MaxAckPending: -1,
	}}
	return c, c.ensure(ctx)
}

func (c *Consumer) ensure(ctx context.Context) error {
	if err := c.bus.ensureStream(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	consumer, err := c.bus.js.CreateOrUpdateConsumer(ctx, events.Stream, c.config)
	if err != nil {
		return unavailable(err)
	}
	c.consumer, c.broken = consumer, false
	return nil
}

// Next waits for one message, and fetches none ahead. After an error, the next
// call makes the stream and the consumer anew if they were lost.
func (c *Consumer) Next(ctx context.Context) (*Delivery, error) {
	for ctx.Err() == nil {
		if c.broken {
			if err := c.ensure(ctx); err != nil {
				return nil, err
			}
		}
		delivery, err := c.pull(ctx)
		if err != nil {
			c.broken = true
			return nil, unavailable(err)
		}
		if delivery != nil {
			return delivery, nil
		}
	}
	return nil, ctx.Err()
}

func (c *Consumer) pull(ctx context.Context) (*Delivery, error) {
	ctx, cancel := context.WithTimeout(ctx, pullFor)
	defer cancel()
	msg, err := c.consumer.Next(jetstream.FetchContext(ctx))
	if errors.Is(err, nats.ErrTimeout) {
		return nil, nil // the server said that there is nothing
	} else if err != nil {
		return nil, err
	}
	meta, err := msg.Metadata()
	if err != nil {
		return nil, err
	}
	return &Delivery{
		Stored: Stored{Subject: msg.Subject(), Header: msg.Headers(), Body: msg.Data(), Sequence: meta.Sequence.Stream, Time: meta.Timestamp},
		Behind: meta.NumPending, msg: msg,
	}, nil
}

// Backlog describes what the broker still holds for a stage.
type Backlog struct {
	// Messages counts those not yet acked, delivered or not.
	Messages int
	// Floor is the sequence up to which every message has been acked.
	Floor uint64
}

// Backlog reports on a stage's consumer.
func (b *Bus) Backlog(ctx context.Context, stage events.Stage) (Backlog, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	consumer, err := b.js.Consumer(ctx, events.Stream, consumerName(stage))
	if err != nil {
		return Backlog{}, unavailable(err)
	}
	info := consumer.CachedInfo()
	return Backlog{Messages: int(info.NumPending) + info.NumAckPending, Floor: info.AckFloor.Stream}, nil
}

// Delivery is a message in a worker's hands. That is no lock: the broker may
// have given it to another as well. A lost reply only causes a redelivery, so
// the methods report no errors.
type Delivery struct {
	Stored
	// Behind counts the messages that no worker has seen yet.
	Behind uint64
	msg    jetstream.Msg
}

// Ack ends the message.
func (d *Delivery) Ack() { _ = d.msg.Ack() }

// Later has the message delivered again after a delay.
func (d *Delivery) Later(delay time.Duration) { _ = d.msg.NakWithDelay(delay) }

// Heartbeat keeps the message from being delivered again, until stop returns.
func (d *Delivery) Heartbeat() (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for tick := time.Tick(ackWait / 3); ; {
			select {
			case <-quit:
				return
			case <-tick:
				_ = d.msg.InProgress()
			}
		}
	}()
	return func() { close(quit); <-done }
}

// Place returns where a message stands in the order of requests.
func (b *Bus) Place(ctx context.Context, m Stored) (state.Place, error) {
	stream, err := b.stream(ctx)
	if err != nil {
		return state.Place{}, err
	}
	info := stream.CachedInfo()
	if m.Sequence > info.State.LastSeq || m.Time.Before(info.State.FirstTime) && m.Time.Before(info.Created) {
		// It came from a stream that has since been replaced.
		return state.Place{Stream: m.Time, Sequence: m.Sequence}, nil
	}
	return state.Place{Stream: info.Created, Sequence: m.Sequence}, nil
}

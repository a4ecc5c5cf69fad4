package events

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
)

// ackTimeout bounds the wait for the stream: a subscriber to the subject keeps
// NATS from reporting that no stream is there.
const ackTimeout = 10 * time.Second

// Publisher sends events to Slipway over NATS. It needs no access to the JetStream API.
type Publisher struct{ conn *nats.Conn }

// NewPublisher publishes on conn, which stays the caller's to close.
func NewPublisher(conn *nats.Conn) *Publisher { return &Publisher{conn: conn} }

// Publish returns once the stream has stored the event. After an error the
// event may or may not be stored; publishing the same event again is safe.
func (p *Publisher) Publish(ctx context.Context, e event.Event) error {
	ref, err := ParseRef(e.Subject())
	if err != nil {
		return err
	}
	name := NameOf(e.Type())
	if !dnsLabel.MatchString(string(name)) {
		return fmt.Errorf("type %q is not dev.slipway.<event>.v1", e.Type())
	}
	body, err := json.Marshal(e)
	if err != nil {
		return fmt.Errorf("encode the event: %w", err)
	}
	msg := &nats.Msg{Subject: ref.Subject(name), Data: body, Header: nats.Header{"Content-Type": {ContentType}}}
	// There is no Nats-Msg-Id: Slipway must see a repeat to answer it, or to reject a reused id.
	ctx, cancel := context.WithTimeout(ctx, ackTimeout)
	defer cancel()
	reply, err := p.request(ctx, msg)
	if err != nil {
		return fmt.Errorf("publish to %s: %w", msg.Subject, err)
	}
	var ack struct {
		Stream string
		Error  *struct{ Description string }
	}
	if json.Unmarshal(reply.Data, &ack) == nil && ack.Error != nil {
		return fmt.Errorf("publish to %s: %s", msg.Subject, ack.Error.Description)
	}
	if ack.Stream != Stream {
		return fmt.Errorf("publish to %s: the answer did not come from the stream %s", msg.Subject, Stream)
	}
	return nil
}

// request ends early if the user may not publish there, which NATS tells the connection and not the caller.
func (p *Publisher) request(ctx context.Context, msg *nats.Msg) (*nats.Msg, error) {
	answers, err := p.conn.SubscribeSync(p.conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer answers.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	earlier := p.conn.LastError()
	msg.Reply = answers.Subject
	if err := p.conn.PublishMsg(msg); err != nil {
		return nil, err
	}
	if p.conn.FlushWithContext(ctx) == nil {
		//nolint:errorlint // each refusal is a new value, and an earlier one may no longer hold
		if err := p.conn.LastError(); errors.Is(err, nats.ErrPermissionViolation) && err != earlier && strings.Contains(err.Error(), strconv.Quote(msg.Subject)) {
			return nil, err
		}
	}
	return answers.NextMsgWithContext(ctx)
}

// Request publishes a request and returns the event that ends it, whose type
// says whether it succeeded. If ctx ends first the request goes on, and calling
// Request again with the same event picks up its outcome.
func (p *Publisher) Request(ctx context.Context, request event.Event) (event.Event, error) {
	ref, err := ParseRef(request.Subject())
	if err != nil {
		return event.Event{}, err
	}
	sub, err := p.conn.SubscribeSync(ref.Subject("*"))
	if err != nil {
		return event.Event{}, fmt.Errorf("subscribe to the events of %s: %w", ref, err)
	}
	defer sub.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	if err := p.Publish(ctx, request); err != nil {
		return event.Event{}, err
	}
	for {
		msg, err := sub.NextMsgWithContext(ctx)
		if err != nil {
			return event.Event{}, fmt.Errorf("wait for the outcome of request %s: %w", request.ID(), err)
		}
		if e, ok := outcomeOf(request, msg.Data); ok {
			return e, nil
		}
	}
}

func outcomeOf(request event.Event, body []byte) (e event.Event, ok bool) {
	var head struct{ Type, RequestID, RequestSource string }
	ok = json.Unmarshal(body, &head) == nil && NameOf(head.Type).IsOutcome() &&
		head.RequestID == request.ID() && head.RequestSource == request.Source()
	return e, ok && json.Unmarshal(body, &e) == nil
}

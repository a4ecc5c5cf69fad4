// Package bus is the connection to NATS: the stream of events, each stage's
// consumer of it, and progress, which is not stored.
package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// AllEvents matches every subject of the stream.
const AllEvents = "slipway.>"

// callTimeout bounds one call to JetStream.
const callTimeout = 5 * time.Second

// Bus is a connection that reconnects for as long as it is open.
type Bus struct {
	conn *nats.Conn
	js   jetstream.JetStream
	cfg  config.NATS
}

// Connect makes the stream if it is missing.
func Connect(ctx context.Context, cfg config.NATS, name string, log zerolog.Logger) (*Bus, error) {
	b, err := Dial(cfg, name, log)
	if err != nil {
		return nil, err
	}
	if err := b.ensureStream(ctx); err != nil {
		b.conn.Close()
		return nil, err
	}
	return b, nil
}

// Dial connects, and changes nothing.
func Dial(cfg config.NATS, name string, log zerolog.Logger) (*Bus, error) {
	options := []nats.Option{
		nats.Name(name), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond),
		nats.PingInterval(10 * time.Second), nats.IgnoreAuthErrorAbort(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn().Err(err).Msg("lost the connection to NATS")
			}
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn().Err(err).Msg("NATS reported an error") }),
	}
	if cfg.Username != "" {
		options = append(options, nats.UserInfo(cfg.Username, cfg.Password))
	}
	if cfg.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(cfg.CredentialsFile))
	}
	if tls, err := cfg.TLS.Client(); err != nil {
		return nil, fault.Permanent(fault.InvalidRequest, "nats.tls: %w", err)
	} else if tls != nil {
		options = append(options, nats.Secure(tls))
	}
	conn, err := nats.Connect(cfg.URL, options...)
	if err != nil {
		return nil, connectError(err)
	}
	b := &Bus{conn: conn, cfg: cfg}
	if b.js, err = jetstream.New(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return b, nil
}

func connectError(err error) error {
	if _, malformed := errors.AsType[*url.Error](err); malformed {
		// That error quotes the URL, password and all.
		return fault.Permanent(fault.InvalidRequest, "nats.url is not a URL such as nats://HOST:4222")
	}
	if errors.Is(err, nats.ErrAuthorization) {
		return fault.Permanent(fault.InvalidRequest, "NATS refused the credentials; check nats.url, nats.username, nats.password and nats.credentialsFile")
	}
	return unavailable(err)
}

func (b *Bus) ensureStream(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	want := jetstream.StreamConfig{Name: events.Stream, Subjects: []string{AllEvents}, Storage: jetstream.FileStorage}
	stream, err := b.js.Stream(ctx, events.Stream)
	switch {
	case err == nil:
		// Whatever else an operator has tuned stays as it is.
		want = stream.CachedInfo().Config
		if want.MaxAge == b.cfg.MaxAge && want.Replicas == b.cfg.Replicas {
			return nil
		}
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, nats.ErrNoResponders):
		return fault.Transient(fault.Unavailable, "NATS has no JetStream; start it with --jetstream")
	case !errors.Is(err, jetstream.ErrStreamNotFound):
		return unavailable(err)
	}
	want.MaxAge, want.Replicas, want.Duplicates = b.cfg.MaxAge, b.cfg.Replicas, min(2*time.Minute, b.cfg.MaxAge)
	if _, err := b.js.CreateOrUpdateStream(ctx, want); err != nil {
		return unavailable(err)
	}
	return nil
}

func (b *Bus) stream(ctx context.Context) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	stream, err := b.js.Stream(ctx, events.Stream)
	if err != nil {
		return nil, unavailable(err)
	}
	return stream, nil
}

// Publish stores one of Slipway's own events, unless the stream has just had it.
func (b *Bus) Publish(ctx context.Context, m state.Message) error {
	_, err := b.publish(ctx, m, m.ID)
	return err
}

// Append stores a message even if the stream has had it before, and returns its place.
func (b *Bus) Append(ctx context.Context, m state.Message) (state.Place, error) {
	// Read first: were the stream replaced in between, the place would be too early rather than too late.
	stream, err := b.stream(ctx)
	if err != nil {
		return state.Place{}, err
	}
	sequence, err := b.publish(ctx, m, rand.Text())
	return state.Place{Stream: stream.CachedInfo().Created, Sequence: sequence}, err
}

func (b *Bus) publish(ctx context.Context, m state.Message, dedupID string) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	msg := &nats.Msg{Subject: m.Subject, Data: m.Event, Header: nats.Header{"Content-Type": {events.ContentType}}}
	ack, err := b.js.PublishMsg(ctx, msg, jetstream.WithMsgID(dedupID))
	if errors.Is(err, nats.ErrMaxPayload) {
		return 0, fault.Permanent(fault.LimitExceeded, "the event is larger than the max_payload of NATS, %d bytes", b.conn.MaxPayload())
	} else if err != nil {
		return 0, unavailable(err)
	}
	return ack.Sequence, nil
}

// Ping reports whether the stream answers.
func (b *Bus) Ping(ctx context.Context) error {
	_, err := b.stream(ctx)
	return err
}

// Close sends what is buffered, such as acks, and disconnects.
func (b *Bus) Close() {
	_ = b.conn.FlushTimeout(time.Second)
	b.conn.Close()
}

func unavailable(err error) error {
	return fault.Transient(fault.Unavailable, "NATS does not answer: %w", err)
}

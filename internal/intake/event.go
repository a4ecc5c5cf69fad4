// Package intake checks the events that come from outside, and records them
// under their idempotency keys. Every door leads through it.
package intake

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/tracing"
	"github.com/slipway-ml/slipway/pkg/events"
)

// maxAttribute bounds the id and the source, which every resulting event repeats.
const maxAttribute = 1024

// Event is a request, or an outside system's result.
type Event struct {
	Ref   events.Ref
	Name  events.Name
	Cause revision.Cause
	// Data is YAML or JSON, and {} if the event had none.
	Data []byte
	// Message is the event in structured mode, with its subject filled in.
	Message state.Message

	external *state.External
}

// Read checks a decoded event from a NATS subject, or with "" from HTTP. Its
// errors are permanent, and come with as much of Ref and Cause as could be made out.
func Read(natsSubject string, e event.Event, maxBytes int) (Event, error) {
	in := Event{Name: events.NameOf(e.Type()), Cause: CauseOf(e), Data: e.Data()}
	in.Ref, _ = events.ParseRef(e.Subject())
	if len(e.ID()) > maxAttribute || len(e.Source()) > maxAttribute {
		return in, fault.Permanent(fault.InvalidEvent, "the event's id and source may each have at most %d bytes", maxAttribute)
	}
	if len(in.Data) > maxBytes {
		return in, TooLarge(maxBytes)
	}
	if !in.Name.IsRequest() && in.Name != events.ImageBuilt && in.Name != events.ModelsSeeded {
		return in, fault.Permanent(fault.UnknownEvent,
			"%q is not a type of event that Slipway takes; to deploy a document, send %s", e.Type(), events.RequestCreated.Type())
	}
	if err := in.address(natsSubject, e.Subject()); err != nil {
		return in, err
	}
	err := in.store(e, maxBytes)
	if err == nil && !in.Name.IsRequest() {
		in.external, err = readExternal(in)
	}
	return in, err
}

// TooLarge refuses an event whose data is past the limit.
func TooLarge(maxBytes int) *fault.Error {
	return fault.Permanent(fault.LimitExceeded,
		"the event is too large: its data may have at most %d KiB (limits.documentBytes); refer to big things by URI", maxBytes>>10)
}

// store makes Message, with only the attributes that Slipway reads, and goes by
// that copy from then on. The copy comes back from the stream as a signal, and
// must then have the same key and pass the same checks.
func (in *Event) store(original event.Event, maxBytes int) error {
	e := event.New()
	e.SetID(original.ID())
	e.SetSource(original.Source())
	e.SetType(original.Type())
	e.SetSubject(in.Ref.String())
	e.SetTime(original.Time())
	e.SetExtension(events.ExtTraceParent, in.Cause.TraceParent)
	e.SetDataContentType(original.DataContentType())
	e.DataEncoded, e.DataBase64 = original.DataEncoded, original.DataBase64
	body, err := json.Marshal(e)
	if err == nil {
		e, err = bus.Decode(nil, body)
	}
	if err != nil {
		return fault.Permanent(fault.InvalidEvent, "the event cannot be stored: %w", err)
	}
	// Escaping can swell the data sixfold, past what NATS and etcd take.
	if len(e.Data()) > maxBytes || len(body) > 2*maxBytes+4*maxAttribute {
		return TooLarge(maxBytes)
	}
	in.Data, in.Cause = e.Data(), CauseOf(e)
	in.Cause.Key = hash(in.Ref.Subject(in.Name), e.Source(), e.ID())[:32]
	in.Message = state.Message{Subject: in.Ref.Subject(in.Name), ID: e.ID(), Event: body}
	return nil
}

// CauseOf identifies an event, however malformed, and starts a trace if it carries none.
func CauseOf(e event.Event) revision.Cause {
	trace, _ := e.Extensions()[events.ExtTraceParent].(string)
	return tracing.Ensure(revision.Cause{Source: state.Clip(e.Source()), ID: state.Clip(e.ID()), TraceParent: trace})
}

// dataDigest ignores the spacing and key order of JSON, which a resend may change.
func (in Event) dataDigest() string {
	return hash(cmp.Or(jsonValue(in.Data), string(in.Data)))
}

// jsonValue is the canonical text of JSON data, and "" for anything else.
func jsonValue(data []byte) string {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if !json.Valid(data) || decoder.Decode(&value) != nil {
		return ""
	}
	canonical, _ := json.Marshal(value) // it was just decoded
	return string(canonical)
}

func hash(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

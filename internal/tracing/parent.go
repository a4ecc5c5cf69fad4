package tracing

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
)

// parentLength bounds a traceparent, which every resulting event repeats.
const parentLength = 55

// Ensure starts a trace for a request that came with no valid traceparent. The span id
// follows from the rest, by which every process knows that no sender has that span.
func Ensure(cause revision.Cause) revision.Cause {
	if len(cause.TraceParent) != parentLength || !(Request{Cause: cause}).parent().IsValid() {
		var id trace.TraceID
		_, _ = rand.Read(id[:]) // never fails
		cause.TraceParent = fmt.Sprintf("00-%s-%s-01", id, spanID(id.String(), cause.Source, cause.ID))
	}
	return cause
}

// Request is all that a process needs to find a request's place in its trace, without asking another.
type Request struct {
	Ref   events.Ref
	Cause revision.Cause
}

// TraceID is for log lines.
func (r Request) TraceID() string { return r.parent().TraceID().String() }

func (r Request) parent() trace.SpanContext {
	carrier := propagation.MapCarrier{events.ExtTraceParent: r.Cause.TraceParent}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

// isRoot reports whether the trace begins with the request.
func (r Request) isRoot() bool {
	return r.parent().SpanID() == spanID(r.TraceID(), r.Cause.Source, r.Cause.ID)
}

// span is the request's own, which holds all its others.
func (r Request) span() trace.SpanContext {
	if r.isRoot() {
		return r.parent()
	}
	return r.parent().WithSpanID(spanID(r.Cause.TraceParent, r.Ref.String(), r.Cause.Source, r.Cause.ID))
}

func spanID(parts ...string) trace.SpanID {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return trace.SpanID(sum[:])
}

// chosenIDs gives a span the ids that its context asks for, since the children of a request's span are sent before it is.
type chosenIDs struct{}

type chosenKey struct{}

// NewIDs implements the SDK's IDGenerator.
func (chosenIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	chosen, _ := ctx.Value(chosenKey{}).(trace.SpanContext)
	return chosen.TraceID(), chosen.SpanID()
}

// NewSpanID implements the SDK's IDGenerator.
func (chosenIDs) NewSpanID(ctx context.Context, _ trace.TraceID) (id trace.SpanID) {
	if chosen, ok := ctx.Value(chosenKey{}).(trace.SpanContext); ok {
		return chosen.SpanID()
	}
	_, _ = rand.Read(id[:]) // never fails
	return id
}

package tracing

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/slipway-ml/slipway/internal/fault"
)

// Span is something that has just ended.
type Span struct {
	Name  string
	Start time.Time
	// Revision and Attempt are left out if 0.
	Revision, Attempt int
	Result            string
	Reason            fault.Reason
	// Error is the message of a failure.
	Error string
}

// Part sends a span of the work on a request.
func Part(r Request, s Span) {
	send(trace.ContextWithRemoteSpanContext(context.Background(), r.span()), r, s)
}

// Whole sends the request's own span.
func Whole(r Request, s Span) {
	ctx := context.WithValue(context.Background(), chosenKey{}, r.span())
	if !r.isRoot() {
		ctx = trace.ContextWithRemoteSpanContext(ctx, r.parent())
	}
	send(ctx, r, s, trace.WithSpanKind(trace.SpanKindConsumer),
		trace.WithAttributes(attribute.String("cloudevents.event_id", r.Cause.ID), attribute.String("cloudevents.event_source", r.Cause.Source)))
}

func send(ctx context.Context, r Request, s Span, options ...trace.SpanStartOption) {
	t := current.Load()
	if t == nil || !t.samples(r) {
		return
	}
	_, span := t.provider.Tracer("slipway").Start(ctx, s.Name, append(options, trace.WithTimestamp(s.Start))...)
	defer span.End()
	span.SetAttributes(attribute.String("slipway.namespace", r.Ref.Namespace), attribute.String("slipway.kind", r.Ref.Kind),
		attribute.String("slipway.name", r.Ref.Name), attribute.String("slipway.result", s.Result))
	if s.Revision > 0 {
		span.SetAttributes(attribute.Int("slipway.revision", s.Revision))
	}
	if s.Attempt > 0 {
		span.SetAttributes(attribute.Int("slipway.attempt", s.Attempt))
	}
	if s.Reason != "" {
		span.SetAttributes(attribute.String("slipway.reason", string(s.Reason)))
	}
	if s.Error != "" {
		span.SetStatus(codes.Error, s.Error)
	}
}

// samples goes by the traceparent alone, so that every process decides alike. A sender's own decision stands.
func (t *tracer) samples(r Request) bool {
	if !r.isRoot() {
		return r.parent().IsSampled()
	}
	return t.share.ShouldSample(sdk.SamplingParameters{ParentContext: context.Background(), TraceID: r.parent().TraceID()}).Decision == sdk.RecordAndSample
}

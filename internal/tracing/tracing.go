// Package tracing sends each request's spans to an OpenTelemetry collector.
package tracing

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/version"
)

// flushTimeout is the most that a dead collector adds to an exit.
const flushTimeout = 2 * time.Second

// current is nil while tracing is off. It is not OpenTelemetry's global one, to which the cloud SDKs would report the URLs that they sign.
var current atomic.Pointer[tracer]

type tracer struct {
	provider *sdk.TracerProvider
	share    sdk.Sampler
}

// Start sends spans in the background, until stop sends the last. Without an endpoint it does nothing.
func Start(ctx context.Context, cfg config.Tracing, process string, log zerolog.Logger) (stop func(), err error) {
	if cfg.Endpoint == "" {
		return func() {}, nil
	}
	otel.SetLogger(logr.Discard()) // it would print a header that it cannot parse
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn().Err(err).Msg("cannot send spans") }))
	exporter, err := newExporter(ctx, cfg.Endpoint)
	if err != nil {
		return nil, fmt.Errorf("tracing: %w", err)
	}
	who, err := resource.New(ctx, resource.WithHost(), resource.WithTelemetrySDK(), resource.WithAttributes(
		attribute.String("service.name", "slipway-"+process), attribute.String("service.version", version.String()),
	), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	provider := sdk.NewTracerProvider(
		sdk.WithBatcher(exporter), sdk.WithResource(who), sdk.WithIDGenerator(chosenIDs{}), sdk.WithSampler(sdk.AlwaysSample()),
	)
	current.Store(&tracer{provider: provider, share: sdk.TraceIDRatioBased(cfg.SampleRatio)})
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			otel.Handle(err)
		}
	}, nil
}

func newExporter(ctx context.Context, endpoint string) (sdk.SpanExporter, error) {
	switch protocol := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL")); protocol {
	case "grpc":
		return otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(endpoint))
	case "", "http/protobuf":
		if u, err := url.Parse(endpoint); err == nil && strings.Trim(u.Path, "/") == "" {
			endpoint = u.JoinPath("v1", "traces").String()
		}
		return otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(endpoint))
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc, not %q", protocol)
	}
}

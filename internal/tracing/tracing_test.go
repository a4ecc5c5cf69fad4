package tracing

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/tracing/tracingtest"
)

const sender = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-"

func request(id, traceParent string) Request {
	return Request{Cause: Ensure(revision.Cause{Source: "ci", ID: id, TraceParent: traceParent})}
}

// process sends a span for each request, and exits.
func process(t *testing.T, cfg config.Tracing, send func(Request, Span), requests ...Request) {
	t.Helper()
	stop, err := Start(t.Context(), cfg, "test", zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	for _, r := range requests {
		send(r, Span{Name: r.Cause.ID, Start: time.Now()})
	}
}

func TestProcessesSampleAlikeAndASendersDecisionStands(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=secret")
	collector := tracingtest.Start(t, "secret")
	requests := []Request{request("sampled", sender+"01"), request("unsampled", sender+"00")}
	for i := range 400 {
		requests = append(requests, request(fmt.Sprint(i), ""))
	}
	cfg := config.Tracing{Endpoint: collector.URL, SampleRatio: 0.5}
	process(t, cfg, Part, requests...)
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
	process(t, cfg, Whole, requests...)

	spans := map[string][]tracingtest.Span{}
	for _, s := range collector.Spans() {
		spans[s.Name] = append(spans[s.Name], s)
	}
	if len(spans) < 100 || len(spans) > 300 || spans["sampled"] == nil || spans["unsampled"] != nil {
		t.Errorf("%d of 402 requests are traced, with %v and %v", len(spans), spans["sampled"], spans["unsampled"])
	}
	for id, pair := range spans {
		above := map[string]string{"sampled": "b7ad6b7169203331"}[id]
		if len(pair) != 2 || pair[0].Trace != pair[1].Trace || pair[0].Parent != pair[1].ID || pair[1].Parent != above {
			t.Errorf("request %s has the spans %+v", id, pair)
		}
	}
}

func TestOnlyARequestWithNoValidTraceIsARoot(t *testing.T) {
	invented := request("first", "").Cause.TraceParent
	for given, root := range map[string]bool{
		"": true, "nonsense": true, "00-" + strings.Repeat("0", 32) + "-b7ad6b7169203331-01": true, "01" + sender[2:] + "01-more": true,
		sender + "01": false,
		// Another system may answer an event with a request of its own.
		invented: false,
	} {
		if r := request("second", given); r.isRoot() != root || (r.Cause.TraceParent == given) == root {
			t.Errorf("%q became %q; root: %t", given, r.Cause.TraceParent, r.isRoot())
		}
	}
}

// Were sending to wait for the collector, this would take hours.
func TestASilentCollectorHoldsUpNeitherWorkNorAnExit(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	process(t, config.Tracing{Endpoint: "http://" + silent.Addr().String(), SampleRatio: 1}, Whole, slices.Repeat([]Request{request("a", "")}, 10_000)...)
	if conn, err := silent.Accept(); err != nil || conn.Close() != nil {
		t.Errorf("the collector was not tried: %v", err)
	}
}

package system

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/slipway-ml/slipway/internal/tracing/tracingtest"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

func TestMetricsAndTracesFollowEachRequest(t *testing.T) {
	t.Parallel()
	collector := tracingtest.Start(t, "secret")
	y := newYardWith(t, map[string]string{
		"SLIPWAY_METRICS_LISTEN": "127.0.0.1:0", "SLIPWAY_TRACING_ENDPOINT": collector.URL, "OTEL_EXPORTER_OTLP_HEADERS": "x-key=secret",
	}, "--scale", "planner=2", "--workers", "1")
	size := float64(len(rig.Weights(t, "setosa")))

	// The one seeder is held up by the first service, while the second comes from a sender with a trace.
	release := y.origin.Hold()
	y.submit(y.doc("iris", "setosa"))
	y.awaitHeld(1)
	broken, bus := y.doc("broken", "setosa"), y.bus()
	broken.Spec.Args = []string{"--model", "/nowhere"}
	const senderTrace, senderSpan = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	y.http(http.MethodPost, "/v1/events", nil, toJSON(t, map[string]any{
		"specversion": "1.0", "id": "1", "source": "ci", "type": events.RequestCreated.Type(), "data": broken, "traceparent": "00-" + senderTrace + "-" + senderSpan + "-01",
	})).status(t, http.StatusAccepted)
	y.AwaitMetrics(map[string]float64{
		`slipway_queue_depth{stage="seed"}`: 1, `slipway_workers_busy{stage="seed"}`: 1, `slipway_services{phase="Progressing"}`: 2,
	})
	release()
	bus.ends("1", events.StageFailed)
	bus.publish(&nats.Msg{Subject: events.ModelService("default", "junk").Subject(events.RequestCreated), Data: []byte("junk")})
	y.AwaitMetrics(map[string]float64{
		`slipway_queue_depth{stage="plan"}`: 0, `slipway_queue_depth{stage="seed"}`: 0, `slipway_workers_busy{stage="seed"}`: 0,
		`slipway_workers{stage="plan"}`: 2, `slipway_nats_up`: 5, `slipway_etcd_up`: 5, `slipway_outbox_events`: 0,
		`slipway_fetched_bytes_total`: size, `slipway_saved_bytes_total`: size,
		`slipway_services{phase="Ready"}`: 1, `slipway_services{phase="Progressing"}`: 0, `slipway_tenant_services{phase="Failed",tenant="default"}`: 1,
		`slipway_requests_total{outcome="service-ready"}`: 1, `slipway_requests_total{outcome="stage-failed"}`: 1,
		`slipway_requests_total{outcome="request-rejected"}`: 1, `slipway_request_duration_seconds_count{outcome="service-ready"}`: 1,
		// Both deploy tasks succeeded, and one of their rollouts did not.
		`slipway_attempts_total{reason="",result="succeeded",stage="deploy"}`:            2,
		`slipway_stage_results_total{reason="",result="succeeded",stage="deploy"}`:       1,
		`slipway_stage_results_total{reason="CrashLoop",result="failed",stage="deploy"}`: 1,
		`slipway_stage_duration_seconds_count{result="succeeded",stage="plan"}`:          2,
	})
	y.Exits(0, "delete", "broken")
	y.AwaitMetrics(map[string]float64{`slipway_services{phase="Failed"}`: 0, `slipway_requests_total{outcome="service-removed"}`: 1})
	y.Stop()

	traces := map[string][]string{}
	for _, whole := range collector.Spans() {
		if !strings.HasPrefix(whole.Name, "request-") {
			continue
		}
		if (whole.Trace == senderTrace) != (whole.Parent == senderSpan) || whole.Trace != senderTrace && whole.Parent != "" {
			t.Errorf("the request's span has the wrong parent: %+v", whole)
		}
		for _, part := range collector.Spans() {
			if part.Trace == whole.Trace && part.Parent == whole.ID {
				traces[describe(whole)] = append(traces[describe(whole)], describe(part))
			}
		}
		if log, _ := os.ReadFile(filepath.Join(y.Dir, "logs", "deployer.log")); !strings.Contains(string(log), `"traceId":"`+whole.Trace) {
			t.Errorf("the deployer's log does not name the trace of %s", describe(whole))
		}
	}
	stages := []string{"builder build succeeded", "deployer deploy succeeded", "planner plan succeeded", "seeder seed succeeded"}
	for request, want := range map[string][]string{
		"deployer request-created service-ready":   append(stages, "deployer rollout service-ready"),
		"deployer request-created stage-failed !":  append(stages, "deployer rollout stage-failed !"),
		"deployer request-deleted service-removed": {"planner plan succeeded", "deployer rollout service-removed"},
	} {
		if !slices.Equal(slices.Sorted(slices.Values(traces[request])), slices.Sorted(slices.Values(want))) {
			t.Errorf("%s holds %q, want %q, of %+v", request, traces[request], want, collector.Spans())
		}
	}
}

func describe(s tracingtest.Span) string {
	text := strings.TrimPrefix(s.Attributes["service.name"], "slipway-") + " " + s.Name + " " + s.Attributes["slipway.result"]
	if s.Failed {
		text += " !"
	}
	return text
}

func TestDevRefusesOneMetricsPortForAllItsProcesses(t *testing.T) {
	t.Parallel()
	settings := rig.WriteFile(t, filepath.Join(t.TempDir(), "config.yaml"), `metrics: {listen: "127.0.0.1:9464"}`)
	if result := (rig.CLI{T: t}).Exits(2, "dev", "--dir", t.TempDir(), "--config", settings); !strings.Contains(result.Stderr, "give port 0") {
		t.Error(result)
	}
}

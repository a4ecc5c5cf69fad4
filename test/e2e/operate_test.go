//go:build e2e

package e2e

import (
	"net/url"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/test/rig"
)

func TestScaleRestartStopAndStartMakeNoRevision(t *testing.T) {
	h := newHarness(t)
	status := h.deploy(example, "setosa")
	operate := func(phase api.Phase, replicas int, args ...string) []string {
		t.Helper()
		got := h.outcome(0, args...)
		pods := strings.Fields(h.pods())
		if got.Phase != phase || got.Revision != 1 || len(pods) != replicas {
			t.Fatalf("after %v: %+v, with pods %v", args, got, pods)
		}
		return pods
	}

	load := rig.StartLoad(t, h.gateway(status), must(url.Parse(status.URL)).Host)
	before := operate(api.PhaseReady, 2, "scale", "iris", "--replicas", "2")
	operate(api.PhaseReady, 2, "restart", "iris")
	for _, pod := range before {
		if strings.Contains(h.pods(), pod) {
			t.Errorf("%s was not replaced", pod)
		}
	}
	if log := h.run(0, "events", "iris").Stdout; strings.Contains(log, "service-degraded") {
		t.Errorf("replicas answered throughout, but:\n%s", log)
	}
	if result := load.Stop(); len(result.Failures) > 0 {
		t.Errorf("%d of %d requests failed: %v", len(result.Failures), result.Sent, result.Failures)
	}

	operate(api.PhaseStopped, 0, "stop", "iris")
	if pods := h.allPods(); len(pods) > 0 {
		t.Errorf("stopped, with %d pods", len(pods))
	}
	operate(api.PhaseReady, 2, "start", "iris")
	h.answers(status, "setosa")
}

//go:build e2e

package e2e

import (
	"fmt"
	"net/url"
	"path/filepath"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/test/rig"
)

func TestACanaryHasItsShareAndLosesNoRequest(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Ingress", "HTTPRoute"} {
		t.Run(kind, func(t *testing.T) { tryCanaries(t, kind) })
	}
}

func tryCanaries(t *testing.T, kind string) {
	h := newHarness(t)
	h.restrict()
	s := example
	if kind == "HTTPRoute" {
		s.route = h.gatewayRoute()
	}
	status := h.deploy(s, "setosa")
	gateway, host := h.gateway(status), must(url.Parse(status.URL)).Host
	load := rig.StartLoad(t, gateway, host)
	rig.WriteFile(t, filepath.Join(h.example, "model", "weights.json"), rig.Weights(t, "new"))

	step := func(phase api.Phase, least, most float64, args ...string) {
		t.Helper()
		if status := h.outcome(0, args...); status.Phase != phase {
			t.Fatalf("after %v: %+v", args, status)
		}
		if share := shareOf(t, gateway, host, "new"); share < least || share > most {
			t.Errorf("after %v the new revision has %.1f%%", args, share)
		}
	}
	hold := func(percent float64) {
		t.Helper()
		s.spec = fmt.Sprintf("rollout: {canary: {percent: %v}}", percent)
		step(api.PhaseCanary, percent-5, percent+5, "apply", "-f", h.file(s))
	}

	hold(20)
	pods := h.pods()
	if hold(50); h.pods() != pods {
		t.Errorf("another share left the pods %s, which were %s", h.pods(), pods)
	}
	step(api.PhaseReady, 0, 0, "rollback", "iris")
	hold(20)
	step(api.PhaseReady, 100, 100, "promote", "iris")

	testkit.Eventually(t, "the canary's objects to go", func() error {
		if services, pods := must(h.core("services").List(t.Context(), metav1.ListOptions{})).Items, h.allPods(); len(services) != 1 || len(pods) != 1 {
			return fmt.Errorf("%d Services and %d pods", len(services), len(pods))
		}
		return nil
	})
	if result := load.Stop(); len(result.Failures) > 0 {
		t.Errorf("%d of %d requests failed: %v", len(result.Failures), result.Sent, result.Failures)
	}
}

// shareOf is the percentage of 1,000 requests that get the answer.
func shareOf(t *testing.T, gateway, host, answer string) float64 {
	const clients, each = 4, 250
	var counts [clients]int
	var group sync.WaitGroup
	for i := range clients {
		group.Go(func() {
			for range each {
				if got, err := rig.Predict(gateway, host); err != nil {
					t.Error(err)
					return
				} else if got == answer {
					counts[i]++
				}
			}
		})
	}
	group.Wait()
	sum := 0
	for _, count := range counts {
		sum += count
	}
	t.Logf("%d of %d answers are %q", sum, clients*each, answer)
	return 100 * float64(sum) / (clients * each)
}

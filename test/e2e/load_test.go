//go:build e2e

package e2e

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/test/rig"
)

func TestRolloutsUnderLoadLoseNoRequest(t *testing.T) {
	t.Parallel()
	for kind, route := range map[string]func(*harness) string{
		"Ingress": func(*harness) string { return "" }, "HTTPRoute": (*harness).gatewayRoute,
	} {
		t.Run(kind, func(t *testing.T) {
			h := newHarness(t)
			origin, routed := h.origin(), route(h)
			giving := func(answer string) service {
				return service{model: "uri: " + origin.Put("/"+answer+"/weights.json", rig.Weights(t, answer)), route: routed, spec: "replicas: 2"}
			}
			first := h.deploy(giving("0"), "0")
			gateway, host := h.gateway(first), must(url.Parse(first.URL)).Host
			load := rig.StartLoad(t, gateway, host)
			load.Await(10)

			stream := rig.StartStream(t, gateway, host)
			for i := 1; i <= 10; i++ {
				h.deploy(giving(fmt.Sprint(i)), fmt.Sprint(i))
				load.Await(10)
				if i > 1 {
					continue
				}
				if err := stream.Finish(); err != nil {
					t.Errorf("the answer that began before the rollout: %v", err)
				}
			}
			h.answers(h.outcome(0, "rollback", "iris"), "9")

			broken := giving("never")
			broken.model = "uri: " + origin.Put("/broken/weights.json", []byte("not weights"))
			if failed := h.outcome(1, "apply", "-f", h.file(broken)); failed.Phase != api.PhaseFailed || failed.ServingRevision != 12 {
				t.Errorf("the broken revision ended as %+v", failed)
			}
			// This ends only once the serving revision's pods alone are left.
			h.answers(h.outcome(0, "scale", "iris", "2"), "9")
			load.Await(50)

			result := load.Stop()
			t.Logf("%d requests, answered as %v", result.Sent, result.Answers)
			if len(result.Failures) > 0 || len(result.Answers) != 11 {
				t.Errorf("%d of %d requests failed, and %d of 11 models answered: %v", len(result.Failures), result.Sent, len(result.Answers), result.Failures)
			}
		})
	}
}

func TestABadRevisionTakesNeitherReplicasNorTheRoute(t *testing.T) {
	h := newHarness(t)
	good := service{model: "uri: ./model", spec: "replicas: 3"}
	first := h.deploy(good, "setosa")
	pods := h.pods()

	crashing := service{model: "uri: " + h.origin().Put("/weights.json", []byte("not weights")), spec: "replicas: 1"}
	h.outcome(1, "apply", "-f", h.file(crashing))
	h.deploy(good, "setosa")
	if now := h.pods(); now != pods {
		t.Errorf("the pods were %s, and are %s", pods, now)
	}

	good.route, good.spec = "className: mistyped", good.spec+"\n  rollout: {timeout: 4s}"
	if failed := h.outcome(1, "apply", "-f", h.file(good)); failed.Reason != fault.RouteNotAccepted {
		t.Errorf("a class that does not exist gave %+v", failed)
	}
	h.answers(first, "setosa")
}

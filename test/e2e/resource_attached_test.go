//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/test/rig"
)

// shows waits until the output of `kubectl get`, with single spaces, has the text.
func (h *harness) shows(text string, args ...string) {
	h.t.Helper()
	testkit.Eventually(h.t, "kubectl to show "+text, func() error {
		if got := h.kubectl(0, "", append([]string{"get"}, args...)...); !strings.Contains(strings.Join(strings.Fields(got.String()), " "), text) {
			return fmt.Errorf("%s", got)
		}
		return nil
	})
}

func TestAttachedModelsAsCustomResources(t *testing.T) {
	h := &hosting{harness: newSpace(t).serveResources(true), weights: rig.StartOrigin(t, rig.Host())}
	models := h.giving("first", "one") + h.giving("second", "two")
	testkit.Eventually(t, "the webhook to take the models", func() error {
		if result := kubectl(models, "apply", "-f", "-", "-n", h.ref.Namespace); result.Code != 0 {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
	contains(t, h.kubectl(1, attachment("bad", "uri: s3://bucket/m, delivery: bake"), "apply", "-f", "-"), "spec.model.delivery", "would restart the host")
	h.shows("first False Progressing iris first 0 WaitingForHost", "amodel")

	h.kubectl(0, h.run(0, "upload", "-f", h.hostFile(1, "")).Stdout, "apply", "-f", "-")
	h.kubectl(0, "", "wait", "modelservices,attachedmodels", "--all", "--for=condition=Ready", "--timeout=2m")
	h.route, h.routeTo = h.gateway(h.status()), "iris."+h.ref.Namespace+".test"
	h.gives("first", "one")
	h.gives("second", "two")
	h.shows("2 2097152", "msvc/iris", "-o", "jsonpath={.status.multiModel.modelCount} {.status.multiModel.usedBytes}")
	h.run(0, "scale", "iris", "2")
	h.shows("second True Ready iris second 2", "amodel")
	contains(t, h.run(2, "delete", "first"), "OwnedByResource", "kubectl delete attachedmodel")

	h.kubectl(0, "", "delete", "modelservice/iris", "--timeout=2m")
	h.shows("No resources found", "modelservices,attachedmodels")
	if left, listed := h.objects(), rig.Decode[[]api.Status](t, h.run(0, "list", "-o", "json").Stdout); len(left)+len(listed) > 0 {
		t.Errorf("these are left: %v, %+v", left, listed)
	}
}

//go:build e2e && linux

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// BenchmarkApply takes turns with kubectl at starting the example from an image, weights baked in, that the node has.
func BenchmarkApply(b *testing.B) {
	const rounds = 11
	c := rig.OpenCluster(b)
	dev, namespace := rig.StartDev(b, "--kubeconfig", c.Kubeconfig, "--registry", c.Registry), c.Namespace()
	doc := example(b, dev.CLI, namespace)
	doc.Spec.Models[0].Delivery = spec.DeliveryBake
	document := copies(b, doc, "one", 1, nil)
	apply := func() { dev.Exits(0, "apply", "-n", namespace, "-f", document) }
	apply()
	objects := manifest(b, objectsOf(b, c, namespace), 1)

	var own, peers []time.Duration
	for range rounds {
		dev.Exits(0, "delete", "-n", namespace, "one-0")
		peers = append(peers, timed(func() {
			kubectl(b, c, "apply", "--server-side", "-n", namespace, "-f", objects)
			kubectl(b, c, "rollout", "status", "-n", namespace, "deployment/one-0")
		}))
		kubectl(b, c, "delete", "-n", namespace, "-f", objects)
		testkit.Eventually(b, "the pod to go", func() error {
			if pods := must(c.PodsIn(namespace).List(b.Context(), "")); len(pods) > 0 {
				return fmt.Errorf("%s is there", pods[0].Name)
			}
			return nil
		})
		own = append(own, timed(apply))
	}
	b.Logf("slipway: %v\nkubectl: %v", own, peers)
	compare(b, "apply to Ready, image and weights at hand", median(own), "kubectl and rollout status", median(peers), 1.2)
}

//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-ml/slipway/internal/estimate"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

func TestSizeFindsTheClustersGPUs(t *testing.T) {
	h := newHarness(t)
	// These stand for no machine, and their taint keeps every pod away.
	product := "NVIDIA-H100-80GB-HBM3-" + h.ref.Namespace
	for range 2 {
		h.CreateGlobal(`{apiVersion: v1, kind: Node, metadata: {generateName: e2e-gpu-, labels: {nvidia.com/gpu.product: %s, nvidia.com/gpu.memory: "81559"}},
spec: {taints: [{key: e2e, effect: NoExecute}]}, status: {capacity: {nvidia.com/gpu: 8}, allocatable: {nvidia.com/gpu: 8}}}`, product)
	}
	model := t.TempDir()
	rig.WriteFile(t, filepath.Join(model, "config.json"), must(os.ReadFile(filepath.Join(rig.Root(), "internal/estimate/testdata/llama-3.1-405b.json"))))

	for _, through := range [][]string{nil, {"--kubeconfig", os.Getenv("E2E_KUBECONFIG"), "--server", "http://127.0.0.1:0"}} {
		got := rig.Decode[struct {
			estimate.Estimate
			Service spec.ModelService
		}](t, h.run(0, append([]string{"size", model, "-o", "json"}, through...)...).Stdout)
		if gpu := got.GPU; gpu.MemoryBytes != 81559<<20 || gpu.TFLOPS != 989 || got.GPUs != 16 || got.Service.Spec.Nodes != 2 ||
			got.Service.Spec.NodeSelector["nvidia.com/gpu.product"] != product {
			t.Errorf("through %q: %+v", through, got)
		}
	}
}

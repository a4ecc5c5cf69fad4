//go:build e2e

package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/importer/proof"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

func TestImportedGraphsFindTheirWorkers(t *testing.T) {
	s := newSpace(t)
	needDynamoDefinition(t)
	s.waiveGPUs()
	s.create(`{apiVersion: v1, kind: Secret, metadata: {name: hf-token-secret}, stringData: {HF_TOKEN: from-secret}}`)
	h := s.serve("dynamo: {enabled: true}")
	h.replaceServer("./testdata/dynamo")
	image := s.onBusybox(map[string][]byte{"bin/python3": must(os.ReadFile(filepath.Join(h.example, "build", "server")))})

	imported := h.run(0, "import", "--strict", "-f", "testdata/dynamo/graph.yaml").Stdout
	models := map[string]string{"chat": "[acme/from-secret acme/from-secret]"}
	if proof.HasSamples() {
		sample := proof.Samples(t, "DynamoGraphDeployment/vllm-disagg-planner.yaml")[0].Name
		imported += "---\n" + h.run(0, "import", "-f", sample).Stdout
		models["vllm-disagg-planner"] = "[Qwen/Qwen3-0.6B Qwen/Qwen3-0.6B]"
	}
	docs := must(spec.ParseDocuments([]byte(imported), spec.Options{Namespace: s.ref.Namespace}))
	for _, doc := range docs {
		for i := range doc.Service.Spec.Components {
			doc.Service.Spec.Components[i].Image = image
		}
	}
	h.run(0, "apply", "-f", rig.WriteFile(t, filepath.Join(t.TempDir(), "imported.json"), must(json.Marshal(docs))))
	for name, want := range models {
		h.awaitService(name, "/v1/models", want)
	}

	status := h.outcome(0, "status", "chat")
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, h.gateway(status)+"/v1/models", nil))
	request.Host = must(url.Parse(status.URL)).Host
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if got := string(must(io.ReadAll(response.Body))); got != models["chat"] || request.Host != "chat.imported-graph.test" {
		t.Errorf("the route of %s answers %s", request.Host, got)
	}
}

// waiveGPUs lets the namespace's pods that ask for a GPU run on a node that has none.
func (s *space) waiveGPUs() {
	s.mutatePods("{}", func(pod string) []byte {
		if strings.Contains(pod, `"nvidia.com/gpu":`) {
			return []byte(`[{"op": "remove", "path": "/spec/containers/0/resources"}]`)
		}
		return []byte("[]")
	})
}

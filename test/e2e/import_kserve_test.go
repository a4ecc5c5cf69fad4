//go:build e2e

package e2e

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/importer/proof"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

func TestAnImportedInferenceServiceAnswersForItsTrainedModels(t *testing.T) {
	t.Parallel()
	samples := os.Getenv(proof.SamplesVariable)
	for title, files := range map[string][]string{
		"on the preset triton": {"testdata/kserve.yaml", "testdata/kserve-models.yaml"},
		"KServe's own sample":  {samples + "/InferenceService/multi-model-sklearn.yaml", samples + "/TrainedModel/sklearn.yaml"},
	} {
		t.Run(title, func(t *testing.T) {
			if !proof.HasSamples() && !strings.HasPrefix(files[0], "testdata/") {
				t.Skip(proof.SamplesVariable + " is not set")
			}
			h := newSpace(t).serve("domain: imported.test")
			imported := h.run(0, "import", "--strict", "-f", files[0], "-f", files[1]).Stdout
			docs, origin := must(spec.ParseDocuments([]byte(imported), spec.Options{})), h.origin()
			if len(docs) != 3 {
				t.Fatalf("want a host and two models:\n%s", imported)
			}
			docs[0].Service.Spec.Image = h.kserveStandIn()
			for _, doc := range docs[1:] {
				model := doc.Metadata().Name
				doc.Attached.Spec.Model.URI = origin.Put("/"+model+"/weights.json", rig.Weights(t, model))
			}
			h.run(0, "apply", "-f", rig.WriteFile(t, filepath.Join(t.TempDir(), "imported.json"), must(json.Marshal(docs))))

			status := h.outcome(0, "status", docs[0].Metadata().Name)
			served := hosting{harness: h, route: h.gateway(status), routeTo: must(url.Parse(status.URL)).Host}
			for _, doc := range docs[1:] {
				served.gives(doc.Metadata().Name, doc.Metadata().Name)
			}
		})
	}
}

// kserveFlags starts the example's server by the flags of Triton or of KServe's Python servers, and by those alone.
const kserveFlags = `#!/bin/sh
unset MODEL_REPOSITORY MODEL_DIR
export PORT=1
for flag; do case $flag in
  --model_dir=*|--model-repository=*) export MODEL_REPOSITORY="${flag#*=}";;
  --http_port=*|--http-port=*) PORT="${flag#*=}";;
esac; done
exec /server
`

// kserveStandIn pushes an image that plays either of those servers.
func (s *space) kserveStandIn() string {
	return s.onBusybox(map[string][]byte{"server": must(os.ReadFile(rig.ServerBinary())), "bin/tritonserver": []byte(kserveFlags)}, "tritonserver")
}

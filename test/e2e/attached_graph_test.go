//go:build e2e && e2efull

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/test/rig"
)

func TestAModelIsLoadedIntoTheComponentsThatItNames(t *testing.T) {
	h := &hosting{harness: newHarness(t)}
	h.weights = h.origin()
	h.outcome(0, "apply", "-f", rig.WriteFile(t, filepath.Join(h.example, "graph.yaml"), `
apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: iris}
spec:
  build: {context: ./build, base: scratch}
  command: [/app/server]
  components:
  - {name: front, args: [--model, $(MODEL_DIR)], models: [{name: weights, uri: ./model}]}
  - {name: east, multiModel: {protocol: v2, memory: 2Mi}}
  - {name: west, multiModel: {protocol: v2, memory: 2Mi}}
`))
	pods := h.podsOf()
	// isIn attaches a model, and asks each pod for it.
	isIn := func(model, components string, want ...string) {
		t.Helper()
		status := h.attach(0, strings.Replace(h.giving(model, model), "service: iris", "service: iris, components: ["+components+"]", 1))
		var got []string
		for _, pod := range h.allPods() {
			answer, err := rig.Infer(fmt.Sprintf("http://%s:8080/v2/models/%s/infer", pod.Status.PodIP, model), "")
			if answer == model {
				got = append(got, podset.ComponentOf(pod))
			} else if err == nil || !strings.Contains(err.Error(), "404") {
				t.Errorf("%s answers %q (error: %v)", pod.Name, answer, err)
			}
			if podset.ComponentOf(pod) == "front" && cluster.Container(pod, cluster.AgentContainer).Name != "" {
				t.Error("the front has an agent")
			}
		}
		if fmt.Sprint(got) != fmt.Sprint(want) || status.Attached.Loaded != len(want) || len(status.Attached.Replicas) != len(want) {
			t.Fatalf("%s is in %v, want %v; its status has %+v", model, got, want, status.Attached)
		}
	}
	isIn("both", "", "east", "west")
	isIn("one", "east", "east")
	isIn("one", "west", "west")
	isIn("both", "east", "east")
	h.replaced(pods)
	h.deleteAll()
}

//go:build e2e

package e2e

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/test/rig"
)

// hosting is a harness whose service iris is a host with two replicas.
type hosting struct {
	*harness
	weights        *rig.Origin
	route, routeTo string
}

func (h *harness) startHost() *hosting {
	h.t.Helper()
	m := &hosting{harness: h, weights: rig.StartOrigin(h.t, rig.Host())}
	status := h.outcome(0, "apply", "-f", m.hostFile(2, ""))
	m.route, m.routeTo = h.gateway(status), must(url.Parse(status.URL)).Host
	return m
}

// hostFile takes a further line of the spec. The server's user is not the agent's.
func (h *hosting) hostFile(replicas int, line string) string {
	return rig.WriteFile(h.t, filepath.Join(h.example, "host.yaml"), fmt.Sprintf(`
apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: iris}
spec:
  build: {context: ./build, base: scratch}
  command: [/app/server]
  readyPath: /v2/health/ready
  replicas: %d
  multiModel: {protocol: v2, memory: 1Gi}
  route: {host: iris.%s.test}
  podTemplate: {spec: {containers: [{name: server, securityContext: {runAsUser: 1234}}]}}
  %s
`, replicas, h.ref.Namespace, line))
}

// attachment is the document of a model. fields are those of its source, such as "uri: ./model".
func attachment(name, fields string) string {
	return fmt.Sprintf("---\n{apiVersion: slipway.dev/v1, kind: AttachedModel, metadata: {name: %s}, spec: {service: iris, memory: 1Mi, model: {%s}}}\n", name, fields)
}

// giving is the document of a model that gives the answer.
func (h *hosting) giving(name, answer string) string {
	return attachment(name, "uri: "+h.weights.Put("/"+answer+"/weights.json", rig.Weights(h.t, answer)))
}

func (h *hosting) modelsFile(documents ...string) string {
	return rig.WriteFile(h.t, filepath.Join(h.example, "models.yaml"), strings.Join(documents, ""))
}

func (h *hosting) attach(code int, document string) api.Status {
	h.t.Helper()
	return h.outcome(code, "apply", "-f", h.modelsFile(document))
}

// attachAll attaches the models m<from> to m<to>, each of which answers with its name.
func (h *hosting) attachAll(from, to int) (names []string) {
	h.t.Helper()
	var documents []string
	for i := from; i <= to; i++ {
		name := fmt.Sprint("m", i)
		names, documents = append(names, name), append(documents, h.giving(name, name))
	}
	h.run(0, "apply", "-f", h.modelsFile(documents...))
	return names
}

func (h *hosting) urlOf(model string) string { return h.route + "/v2/models/" + model + "/infer" }

// gives asks through the route, often enough to meet both replicas.
func (h *hosting) gives(model, want string) {
	h.t.Helper()
	for range 2 {
		if got, err := rig.Infer(h.urlOf(model), h.routeTo); err != nil || got != want {
			h.t.Fatalf("%s predicts %q (error: %v), want %q", model, got, err, want)
		}
	}
}

// deleteAll deletes the host with its models, and wants nothing left.
func (h *hosting) deleteAll() {
	h.t.Helper()
	h.run(0, "delete", "iris", "--cascade")
	if left := h.objects(); len(left) > 0 {
		h.t.Errorf("these are left: %v", left)
	}
	for _, resource := range []string{"configmaps", "pods"} {
		for _, left := range must(h.core(resource).List(h.t.Context(), metav1.ListOptions{LabelSelector: "slipway.dev/name"})).Items {
			h.t.Errorf("the %s %s is left", left.GetKind(), left.GetName())
		}
	}
	if listed := rig.Decode[[]api.Status](h.t, h.run(0, "list", "-o", "json").Stdout); len(listed) > 0 {
		h.t.Errorf("%d are still listed, such as %+v", len(listed), listed[0])
	}
}

//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/internal/route"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/test/rig"
)

var httpRoutes = gateways.GroupVersion().WithResource("httproutes")

// pickerFile is a graph whose picker has a plugin of that weight.
func (h *harness) pickerFile(gateway string, weight int) string {
	return rig.WriteFile(h.t, filepath.Join(h.example, "picked.yaml"), fmt.Sprintf(`
apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: iris}
spec:
  build: {context: ./build, base: scratch}
  route: {host: iris.%s.test, gateway: %s}
  components:
  - {name: pick, type: epp, command: [/app/server], picker: {config: {plugins: [{type: queue-scorer, weight: %d}]}}}
  - {name: web, command: [/app/example], args: [--model, $(MODEL_DIR)], models: [{name: weights, uri: ./model}], port: 8000}
`, h.ref.Namespace, gateway, weight))
}

func (h *harness) listed(resource schema.GroupVersionResource) []unstructured.Unstructured {
	return must(h.cluster.Client.Dynamic.Resource(resource).Namespace(h.ref.Namespace).List(h.t.Context(), metav1.ListOptions{LabelSelector: kube.ManagedSelector})).Items
}

// accept writes what the controller of the Gateway "smart" would of the one object of a resource, and returns its spec.
func (h *harness) accept(resource schema.GroupVersionResource) (name, spec string) {
	object := h.listed(resource)[0]
	condition := fmt.Sprintf(`"status": "True", "reason": "Accepted", "message": "", "observedGeneration": %d, "lastTransitionTime": "2026-01-01T00:00:00Z"`, object.GetGeneration())
	must(h.cluster.Client.Dynamic.Resource(resource).Namespace(h.ref.Namespace).Patch(h.t.Context(), object.GetName(), types.MergePatchType, fmt.Appendf(nil,
		`{"status": {"parents": [{"parentRef": {"name": "smart"}, "controllerName": "example.com/smart", "conditions": [{"type": "Accepted", %s}, {"type": "ResolvedRefs", %[1]s}]}]}}`,
		condition), metav1.PatchOptions{}, "status"))
	return object.GetName(), string(must(json.Marshal(object.Object["spec"])))
}

// pickerSees wants the picker to have read that weight, and a pool of exactly the pod of web, which answers there.
func (h *harness) pickerSees(weight int) {
	h.t.Helper()
	ip := map[string]string{}
	for _, pod := range slices.DeleteFunc(h.allPods(), func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil }) {
		ip[podset.ComponentOf(pod)] = pod.Status.PodIP
	}
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(h.t.Context(), http.MethodGet, "http://"+ip["pick"]+":9090", nil)))
	if err != nil {
		h.t.Fatal(err)
	}
	defer response.Body.Close()
	want := fmt.Sprintf(`"kind":"EndpointPickerConfig","plugins":[{"type":"queue-scorer","weight":%d}]},"Endpoints":["%s:8000"]}`, weight, ip["web"])
	if got := string(must(io.ReadAll(response.Body))); !strings.Contains(got, want) {
		h.t.Errorf("the picker has read %s, want %s", got, want)
	}
	if got, err := rig.Predict("http://"+ip["web"]+":8000", ""); err != nil || got != "setosa" {
		h.t.Errorf("the pool's endpoint predicts %q (error: %v)", got, err)
	}
}

// No other test may install the pool's CRD, since this one starts without it.
func TestAPickerGetsItsPoolAndTheRouteLeadsThere(t *testing.T) {
	h := newSpace(t).serve("route: {allowPickers: true}")
	h.restrict()
	rig.WriteFile(t, filepath.Join(h.example, "build", "example"), must(os.ReadFile(rig.ServerBinary())))
	h.replaceServer("./testdata/picker")
	contains(t, h.run(1, "apply", "-f", h.pickerFile("smart", 1)), "Unsupported", "does not serve InferencePool")

	h.install(string(must(os.ReadFile(os.Getenv("E2E_POOL_CRD")))))
	h.rendersValid(h.pickerFile("smart", 1), "InferencePool", "HTTPRoute")
	h.run(0, "apply", "--no-wait", "-f", h.pickerFile("smart", 1))
	waits := func(words string) {
		h.Await("iris", "to wait for "+words, func(s api.Status) bool {
			return componentOf(s, "pick").Ready && s.Stages["deploy"].Reason == fault.RouteNotAccepted && strings.Contains(s.Stages["deploy"].Message, words)
		}, "-n", h.ref.Namespace)
	}
	waits("HTTPRoute")
	_, routeSpec := h.accept(httpRoutes)
	waits("InferencePool")
	pool, poolSpec := h.accept(route.Pools)
	if want := `"backendRefs":[{"group":"inference.networking.k8s.io","kind":"InferencePool","name":"` + pool + `","weight":1}]`; !strings.Contains(routeSpec, want) {
		t.Errorf("the route is %s", routeSpec)
	}
	if want := `"failureMode":"FailClose","group":"","kind":"Service","name":"iris--pick","port":{"number":9002}`; !strings.Contains(poolSpec, want) {
		t.Errorf("the pool is %s", poolSpec)
	}
	h.Await("iris", "to be Ready", func(s api.Status) bool { return s.Phase == api.PhaseReady }, "-n", h.ref.Namespace)
	h.pickerSees(1)

	pods := h.podsOf()
	h.outcome(0, "apply", "-f", h.pickerFile("smart", 2))
	h.pickerSees(2)
	pods = h.replaced(pods, "pick")

	h.gatewayRoute()
	h.gatewayOfNamespace()
	contains(t, h.run(1, "apply", "-f", h.pickerFile("web", 2)), "RouteNotAccepted", "cannot lead to an InferencePool")
	h.replaced(pods)

	h.run(0, "delete", "iris")
	h.leavesNothing()
	rbac := schema.GroupVersion{Group: "rbac.authorization.k8s.io", Version: "v1"}
	for _, resource := range []schema.GroupVersionResource{
		route.Pools, httpRoutes, rbac.WithResource("roles"), rbac.WithResource("rolebindings"),
		corev1.SchemeGroupVersion.WithResource("serviceaccounts"), corev1.SchemeGroupVersion.WithResource("configmaps"),
	} {
		for _, left := range h.listed(resource) {
			t.Errorf("the %s %s is left", left.GetKind(), left.GetName())
		}
	}
}

//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/test/rig"
)

var dynamoDefinition definitions

func needDynamoDefinition(t testing.TB) {
	t.Helper()
	dynamoDefinition.need(t, "testdata/dynamo/crd.yaml", "dynamoworkermetadatas")
}

// replaceServer builds a program in place of the example's server.
func (h *harness) replaceServer(program string) {
	h.t.Helper()
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", filepath.Join(h.example, "build", "server"), program)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		h.t.Fatalf("%v: %s", err, out)
	}
}

func (h *harness) dynamoFile(name, fields string) string {
	return rig.WriteFile(h.t, filepath.Join(h.example, name+".yaml"), fmt.Sprintf(`{apiVersion: slipway.dev/v1, kind: ModelService, metadata: {name: %s},
spec: {runtime: dynamo, build: {context: ./build, base: scratch}, command: [/app/server], %s}}`, name, fields))
}

// awaitService asks one of the namespace's Services until it gives the answer.
func (h *harness) awaitService(service, path, want string) {
	h.t.Helper()
	testkit.Eventually(h.t, service+path+" to answer "+want, func() error {
		if got := h.askService(service, path); got != want {
			return fmt.Errorf("got %s", got)
		}
		return nil
	})
}

// askService gives the body of a success, and else the status.
func (h *harness) askService(name, path string) string {
	service := must(cluster.Decode[corev1.Service](must(h.cluster.Client.Get(h.t.Context(), cluster.Services, h.ref.Namespace, name))))
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(h.t.Context(), http.MethodGet, "http://"+service.Spec.ClusterIP+path, nil)))
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return response.Status
	}
	return string(must(io.ReadAll(response.Body)))
}

// Slipway has only the rights that `slipway check` asks for, so the API server would refuse a role that grants more.
func TestADynamoGraphFindsItsWorkersAndScalesOnlyItself(t *testing.T) {
	s := newSpace(t)
	s.restrict()
	needDynamoDefinition(t)
	s.create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: own}}`)
	h := s.confined(s.Namespace(), "route: {dialect: traefik}, dynamo: {enabled: true}")
	h.replaceServer("./testdata/dynamo")

	contains(t, h.run(2, "apply", "-f", h.dynamoFile("shared", "dynamo: {globalNamespace: true}")), "kubernetes.dynamo.allowGlobalNamespace")
	h.run(0, "apply", "--no-wait", "-f", h.dynamoFile("other", "type: worker"))
	contains(t, h.run(0, "apply", "-f", h.dynamoFile("llm", `components: [{name: front, type: frontend},
{name: prefill, type: prefill}, {name: decode, type: decode, serviceAccountName: own}, {name: planner, type: planner}]`)), "COMPONENT_SCALE_")

	h.awaitService("other", "/workers", "[worker]")
	h.awaitService("llm", "/workers", "[decode prefill]")
	h.awaitService("llm--planner", "/scale/other", "403 Forbidden")
	h.awaitService("llm--prefill", "/scale/llm--decode", "403 Forbidden")
	h.awaitService("llm--planner", "/scale/decode", "")
	testkit.Eventually(t, "a second decode worker", func() error {
		if pods := must(h.cluster.PodsIn(s.ref.Namespace).List(t.Context(), "nvidia.com/dynamo-component-type=decode")); len(pods) != 2 {
			return fmt.Errorf("there are %d", len(pods))
		}
		return nil
	})

	h.run(0, "delete", "llm")
	for _, resource := range []schema.GroupVersionResource{
		corev1.SchemeGroupVersion.WithResource("serviceaccounts"), rbacv1.SchemeGroupVersion.WithResource("roles"), rbacv1.SchemeGroupVersion.WithResource("rolebindings"),
	} {
		left := must(h.cluster.Client.Dynamic.Resource(resource).Namespace(s.ref.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: kube.ManagedSelector})).Items
		if len(left) != 1 || left[0].GetLabels()["slipway.dev/name"] != "other" {
			t.Errorf("want only the other service's %s, got %v", resource.Resource, left)
		}
	}
	must(s.core("serviceaccounts").Get(t.Context(), "own", metav1.GetOptions{}))
}

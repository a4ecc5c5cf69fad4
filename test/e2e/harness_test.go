//go:build e2e

// Package e2e tests the real binary against a real cluster. docs/kubernetes.md says how to run it.
package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

func TestMain(m *testing.M) {
	for _, variable := range []string{"E2E_KUBECONFIG", "E2E_REGISTRY"} {
		if os.Getenv(variable) == "" {
			fmt.Fprintf(os.Stderr, "%s is not set; see docs/kubernetes.md\n", variable)
			os.Exit(1)
		}
	}
	os.Exit(rig.Main(m))
}

// harness is a `slipway dev`, a namespace and a copy of the example, all the test's own.
type harness struct {
	*rig.Dev
	t       *testing.T
	cluster *cluster.Cluster
	ref     events.Ref
	example string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newHarness(t *testing.T) *harness {
	t.Helper()
	t.Parallel()
	h := &harness{t: t, example: rig.Example(t), cluster: must(cluster.Open(config.Kubernetes{Kubeconfig: os.Getenv("E2E_KUBECONFIG")}))}
	namespaces := h.cluster.Client.Dynamic.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"})
	namespace := &unstructured.Unstructured{}
	namespace.SetGroupVersionKind(schema.GroupVersionKind{Version: "v1", Kind: "Namespace"})
	namespace.SetGenerateName("e2e-")
	h.ref = events.ModelService(must(namespaces.Create(t.Context(), namespace, metav1.CreateOptions{})).GetName(), "iris")
	t.Cleanup(func() {
		if err := namespaces.Delete(context.Background(), h.ref.Namespace, metav1.DeleteOptions{}); err != nil {
			t.Error(err)
		}
	})
	h.Dev = startDev(t)
	return h
}

func startDev(t *testing.T) *rig.Dev {
	return rig.StartDev(t, "--kubeconfig", os.Getenv("E2E_KUBECONFIG"), "--registry", os.Getenv("E2E_REGISTRY"), "--retry-for", "5s")
}

// origin listens where pods reach this machine: at the registry's address.
func (h *harness) origin() *rig.Origin {
	host, _, err := net.SplitHostPort(os.Getenv("E2E_REGISTRY"))
	if err != nil {
		h.t.Fatalf("E2E_REGISTRY: %v", err)
	}
	return rig.StartOrigin(h.t, host)
}

// service is what the tests vary of the example's document.
type service struct {
	// model holds the fields of the one model, such as "uri: ./model".
	model string
	// subdomain leads the route's host.
	subdomain string
	// pod holds further fields of the pod's spec.
	pod string
}

// file writes the document beside the example's files.
func (h *harness) file(s service) string {
	return rig.WriteFile(h.t, filepath.Join(h.example, "service.yaml"), fmt.Sprintf(`
apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: iris}
spec:
  build: {context: ./build, base: scratch}
  command: [/app/server]
  args: ["--model", "$(MODEL_DIR)"]
  readyPath: /v2/health/ready
  models: [{name: weights, %s}]
  route: {host: %s.%s.test}
  podTemplate: {spec: {securityContext: {runAsUser: 1234}, %s}}
`, s.model, cmp.Or(s.subdomain, "iris"), h.ref.Namespace, s.pod))
}

// run runs a command in the test's namespace, which must exit with the code.
func (h *harness) run(code int, args ...string) rig.Result {
	h.t.Helper()
	return h.Exits(code, append(args, "-n", h.ref.Namespace)...)
}

// outcome is like run, and returns the status that the command prints.
func (h *harness) outcome(code int, args ...string) api.Status {
	h.t.Helper()
	return h.Outcome(code, append(args, "-n", h.ref.Namespace)...)
}

// deploy applies the document, and wants the answer from the very next request.
func (h *harness) deploy(s service, answer string) api.Status {
	h.t.Helper()
	status := h.outcome(0, "apply", "-f", h.file(s))
	h.answers(status, answer)
	return status
}

// answers asks once, through the gateway, at the status's URL.
func (h *harness) answers(status api.Status, want string) {
	h.t.Helper()
	gateway := os.Getenv("E2E_INGRESS")
	if gateway == "" {
		object := h.objects()[cluster.Ingresses]
		if object == nil {
			h.t.Fatal("there is no Ingress")
		}
		for _, point := range must(cluster.Decode[networkingv1.Ingress](object)).Status.LoadBalancer.Ingress {
			gateway = net.JoinHostPort(cmp.Or(point.IP, point.Hostname), "80")
		}
	}
	if gateway == "" {
		h.t.Fatal("the Ingress has no address")
	}
	if got, err := rig.Predict("http://"+gateway, must(url.Parse(status.URL)).Host); err != nil || got != want {
		h.t.Fatalf("%s predicts %q (error: %v), want %q", status.URL, got, err, want)
	}
}

func (h *harness) objects() cluster.Objects { return must(h.cluster.Objects(h.t.Context(), h.ref)) }

// pods names the pods that are meant to stay, each with the container that serves.
func (h *harness) pods() string {
	var pods []string
	for _, pod := range must(h.cluster.Pods(h.t.Context(), h.ref)) {
		if pod.DeletionTimestamp == nil {
			pods = append(pods, pod.Name+"="+cluster.ServerStatus(pod).ContainerID)
		}
	}
	return strings.Join(pods, " ")
}

func contains(t *testing.T, result rig.Result, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(result.Stdout+result.Stderr, word) {
			t.Errorf("%q is not in: %s", word, result)
		}
	}
}

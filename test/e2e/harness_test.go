//go:build e2e

// Package e2e tests the real binary against a real cluster. docs/contributing.md says how to run it.
package e2e

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/test/rig"
)

func TestMain(m *testing.M) {
	for _, variable := range []string{"E2E_KUBECONFIG", "E2E_REGISTRY"} {
		if os.Getenv(variable) == "" {
			fmt.Fprintf(os.Stderr, "%s is not set; see docs/contributing.md\n", variable)
			os.Exit(1)
		}
	}
	os.Exit(rig.Main(m))
}

// harness is a `slipway dev`, a namespace and a copy of the example, all the test's own.
type harness struct {
	*rig.Dev
	*space
	example string
	// settings is the file that it was started with.
	settings string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newHarness(t *testing.T) *harness {
	t.Helper()
	return newSpace(t).serve("")
}

// serve starts Slipway with further fields of the kubernetes settings, such as "store: {claim: c}".
func (s *space) serve(kubernetes string) *harness {
	s.t.Helper()
	return s.serveWith("", kubernetes)
}

// serveWith is like serve, with further top-level settings too.
func (s *space) serveWith(settings, kubernetes string) *harness {
	s.t.Helper()
	file := rig.WriteFile(s.t, filepath.Join(s.t.TempDir(), "config.yaml"),
		fmt.Sprintf(`{logLevel: debug, kubernetes: {fetch: {env: {AWS_EC2_METADATA_DISABLED: "true"}}, %s}, %s}`, kubernetes, settings))
	h := &harness{space: s, example: rig.Example(s.t), settings: file}
	h.startAnew()
	return h
}

// startAnew starts a `slipway dev` with an empty record.
func (h *harness) startAnew() {
	h.Dev = rig.StartDev(h.t, "--config", h.settings,
		"--kubeconfig", os.Getenv("E2E_KUBECONFIG"), "--registry", os.Getenv("E2E_REGISTRY"), "--retry-for", "5s")
}

func (h *harness) origin() *rig.Origin { return rig.StartOrigin(h.t, rig.Host()) }

// service is what the tests vary of the example's document.
type service struct {
	// name is "iris" unless it is set.
	name string
	// spec holds further lines of the spec, such as "replicas: 2".
	spec string
	// model holds the fields of the one model, such as "uri: ./model".
	model string
	// subdomain leads the route's host.
	subdomain string
	// route holds further fields of the route, such as "path: /iris".
	route string
	// pod holds further fields of the pod's spec.
	pod string
}

// file writes the document beside the example's files.
func (h *harness) file(s service) string {
	return rig.WriteFile(h.t, filepath.Join(h.example, "service.yaml"), fmt.Sprintf(`
apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: %s}
spec:
  build: {context: ./build, base: scratch}
  command: [/app/server]
  args: ["--model", "$(MODEL_DIR)"]
  readyPath: /v2/health/ready
  models: [{name: weights, %s}]
  route: {host: %s.%s.test, %s}
  podTemplate: {spec: {securityContext: {runAsUser: 1234}, %s}}
  %s
`, cmp.Or(s.name, "iris"), s.model, cmp.Or(s.subdomain, s.name, "iris"), h.ref.Namespace, s.route, s.pod, s.spec))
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
	if got, err := rig.Predict(h.gateway(status), must(url.Parse(status.URL)).Host); err != nil || got != want {
		h.t.Fatalf("%s predicts %q (error: %v), want %q", status.URL, got, err, want)
	}
}

// gateway is the URL at which the service's Ingress, or else its HTTPRoute, is served.
func (h *harness) gateway(status api.Status) string {
	h.t.Helper()
	if gateway := os.Getenv("E2E_INGRESS"); gateway != "" {
		return "http://" + gateway
	}
	object := must(h.cluster.Client.Get(h.t.Context(), cluster.Ingresses, status.Namespace, status.Name))
	if object == nil {
		return h.gatewayOfNamespace()
	}
	points := must(cluster.Decode[networkingv1.Ingress](object)).Status.LoadBalancer.Ingress
	if len(points) == 0 {
		h.t.Fatal("the Ingress has no address")
	}
	return "http://" + net.JoinHostPort(cmp.Or(points[0].IP, points[0].Hostname), "80")
}

// awaitLog waits until a stage of the newest revision has said the words.
func (h *harness) awaitLog(stage, words string) {
	h.t.Helper()
	testkit.Eventually(h.t, "the log to say "+words, func() error {
		if result := h.Run("logs", "iris", "--stage", stage, "-n", h.ref.Namespace); !strings.Contains(result.Stdout, words) {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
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

func contains(t testing.TB, result rig.Result, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(result.Stdout+result.Stderr, word) {
			t.Errorf("%q is not in: %s", word, result)
		}
	}
}

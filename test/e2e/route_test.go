//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/route"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/test/rig"
)

// routed writes the example's document with the fields of a route. Documents that differ only in those share their pod.
func (h *harness) routed(route string, args ...any) string {
	return rig.WriteFile(h.t, filepath.Join(h.example, "routed.yaml"), fmt.Sprintf(`{apiVersion: slipway.dev/v1, kind: ModelService, metadata: {name: iris}, spec: {
build: {context: ./build, base: scratch}, command: [/app/server], readyPath: /v2/health/ready, models: [{name: weights, uri: ./model}],
rollout: {drain: 1s}, route: {%s}}}`, fmt.Sprintf(route, args...)))
}

// awaitRefusal waits until the newest revision says why its route is not in force.
func (h *harness) awaitRefusal(words string) {
	h.t.Helper()
	h.Await("iris", "to say "+words, func(s api.Status) bool {
		deploy := s.Stages["deploy"]
		if s.Phase == api.PhaseReady {
			h.t.Fatalf("revision %d is Ready at %s", s.Revision, s.URL)
		}
		return deploy.Reason == fault.RouteNotAccepted && strings.Contains(deploy.Message, words)
	}, "-n", h.ref.Namespace)
}

// routeObjects lists the kinds of Slipway's route objects in a namespace.
func (s *space) routeObjects(namespace string) string {
	var kinds []string
	for _, resource := range route.Resources() {
		found, err := s.cluster.Client.Dynamic.Resource(resource).Namespace(namespace).List(s.t.Context(), metav1.ListOptions{LabelSelector: kube.ManagedSelector})
		if apierrors.IsNotFound(err) {
			continue
		}
		for _, object := range must(found, err).Items {
			kinds = append(kinds, object.GetKind())
		}
	}
	return strings.Join(kinds, " ")
}

func (s *space) hasRouteObjects(namespace, want string) {
	s.t.Helper()
	testkit.Eventually(s.t, fmt.Sprintf("the route objects to be %q", want), func() error {
		if got := s.routeObjects(namespace); got != want {
			return fmt.Errorf("they are %q", got)
		}
		return nil
	})
}

func TestRoutesOfEachKindThroughTheGateway(t *testing.T) {
	s := newSpace(t)
	namespace := s.ref.Namespace
	h := s.serve(fmt.Sprintf(`route: {host: "{name}-{hash}.%s.test", allowAnnotations: [team.example.com/*]}`, namespace))

	// The Gateway comes late.
	late := h.routed("gateway: web, path: /models/iris, stripPrefix: true")
	h.run(0, "apply", "-f", late, "--no-wait")
	h.awaitRefusal("no controller has answered for the Gateway " + namespace + "/web")
	h.gatewayRoute()
	status := h.AwaitPhase("iris", api.PhaseReady, "-n", namespace)
	public, pods := must(url.Parse(status.URL)), h.pods()
	if got, err := rig.Predict(h.gateway(status)+"/models/iris", public.Host); got != "setosa" || public.Path != "/models/iris" {
		t.Fatalf("%s predicts %q (error: %v)", status.URL, got, err)
	}

	h.run(0, "apply", "-f", h.routed("gateway: web, host: %s.elsewhere.test", namespace), "--no-wait")
	h.Await("iris", "to be revision 2", func(s api.Status) bool { return s.Revision == 2 }, "-n", namespace)
	h.awaitRefusal("NoMatchingListenerHostname")

	status = h.outcome(0, "apply", "-f", h.routed("annotations: {team.example.com/owner: ml}"))
	h.answers(status, "setosa")
	h.hasRouteObjects(namespace, "Ingress")
	if got := must(h.cluster.Client.Get(t.Context(), cluster.Ingresses, namespace, "iris")).GetAnnotations(); got["team.example.com/owner"] != "ml" {
		t.Errorf("the annotations are %v", got)
	}
	if now := h.pods(); now != pods {
		t.Errorf("new routes changed the pods from %s to %s", pods, now)
	}

	contains(t, h.run(2, "apply", "-f", h.routed("annotations: {other.example.com/owner: ml}")), "Forbidden", "kubernetes.route.allowAnnotations")
	contains(t, h.run(2, "apply", "-f", h.routed("gateway: kube-system/web")), "Forbidden", "kubernetes.route.allowGateways")
	other := h.Namespace()
	contains(t, h.Exits(2, "apply", "-n", other, "-f", h.routed("host: %s", must(url.Parse(status.URL)).Host)), "Forbidden", "another namespace")
	h.Create(other, `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: site}, spec: {rules: [{host: www.%s.test,
http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: site, port: {number: 80}}}}]}}]}}`, namespace)
	contains(t, h.run(1, "apply", "-f", h.routed("gateway: web, host: www.%s.test, path: /iris", namespace)), "Forbidden", "another namespace holds")
	h.hasRouteObjects(namespace, "Ingress")
}

func TestRoutesCarryGRPC(t *testing.T) {
	h := newHarness(t)
	h.replaceServer("./testdata/grpcserver")
	h.traefikClass()
	for i, fields := range []string{h.gatewayRoute(), "className: " + h.ref.Namespace} {
		host := fmt.Sprintf("grpc%d.%s.test", i, h.ref.Namespace)
		status := h.outcome(0, "apply", "-f", rig.WriteFile(t, filepath.Join(h.example, "grpc.yaml"), fmt.Sprintf(
			`{apiVersion: slipway.dev/v1, kind: ModelService, metadata: {name: iris}, spec: {build: {context: ./build, base: scratch},
command: [/app/server], protocol: grpc, route: {host: %s, %s}}}`, host, fields)))
		gateway := must(url.Parse(h.gateway(status)))
		conn := must(grpc.NewClient("passthrough:///"+gateway.Hostname()+":"+cmp.Or(gateway.Port(), "80"),
			grpc.WithAuthority(host), grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials())))
		// Watch never ends, so its first message shows that answers are streamed.
		answer, err := must(grpc_health_v1.NewHealthClient(conn).Watch(t.Context(), &grpc_health_v1.HealthCheckRequest{})).Recv()
		if answer.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
			t.Errorf("with %s the answer is %v (error: %v)", fields, answer, err)
		}
		_ = conn.Close()
	}
}

//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/route"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// echoService makes the Service "gate", which answers each request with its path and query.
func (s *space) echoService(namespace string) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) }))
	_ = server.Listener.Close()
	server.Listener = must(net.Listen("tcp", net.JoinHostPort(rig.Host(), "0")))
	server.Start()
	s.t.Cleanup(server.Close)
	s.Create(namespace, `{apiVersion: v1, kind: Service, metadata: {name: gate}, spec: {ports: [{name: web, port: 8080}]}}`)
	s.Create(namespace, `{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: gate, labels: {kubernetes.io/service-name: gate}},
addressType: IPv4, ports: [{name: web, port: %d}], endpoints: [{addresses: [%s], conditions: {ready: true}}]}`, server.Listener.Addr().(*net.TCPAddr).Port, rig.Host())
}

// install makes a CRD until the test ends.
func (s *space) install(crd string) {
	made := s.CreateGlobal("%s", crd)
	testkit.Eventually(s.t, made.GetName()+" to be served", func() error {
		for _, resource := range append(route.Resources(), route.Pools) {
			if resource.GroupResource().String() == made.GetName() && !must(s.cluster.Discover(s.t.Context(), resource)) {
				return fmt.Errorf("%s is not", resource)
			}
		}
		return nil
	})
}

func (s *space) installVirtualServices() {
	crds, err := os.ReadFile(os.Getenv("E2E_ISTIO_CRDS"))
	if err != nil {
		s.t.Fatalf("E2E_ISTIO_CRDS must name Istio's CRDs, as docs/contributing.md says: %v", err)
	}
	for crd := range strings.SplitSeq(string(crds), "\n---\n") {
		if strings.Contains(crd, "name: virtualservices.networking.istio.io") {
			s.install(crd)
		}
	}
}

// startTraefik runs one that reads Middlewares and serves HTTPS, for some namespaces. Its CRDs take any fields; Traefik itself is the judge.
func (s *space) startTraefik(namespaces string) {
	for kind := range strings.FieldsSeq("IngressRoute IngressRouteTCP IngressRouteUDP Middleware MiddlewareTCP " +
		"ServersTransport ServersTransportTCP TLSOption TLSStore TraefikService") {
		s.install(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.traefik.io},
spec: {group: traefik.io, scope: Namespaced, names: {plural: %[1]ss, kind: %s}, versions: [{name: v1alpha1, served: true, storage: true,
schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, strings.ToLower(kind), kind))
	}
	var output strings.Builder
	traefik := exec.CommandContext(s.t.Context(), "traefik", "--global.checknewversion=false", "--global.sendanonymoususage=false", "--log.nocolor",
		"--entrypoints.secure.address="+net.JoinHostPort(rig.Host(), "443"), "--providers.providersthrottleduration=100ms",
		"--providers.kubernetesingress.namespaces="+namespaces, "--providers.kubernetescrd.namespaces="+namespaces)
	traefik.Env, traefik.Stdout, traefik.Stderr = []string{"KUBECONFIG=" + os.Getenv("E2E_KUBECONFIG")}, &output, &output
	if err := traefik.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		if _ = traefik.Wait(); s.t.Failed() {
			s.t.Log(output.String())
		}
	})
}

// certify puts a certificate for *.example.com in the Secret "wild" of each namespace, and returns a client of that Traefik which trusts no other.
func (s *space) certify(namespaces ...string) *http.Client {
	server := httptest.NewTLSServer(nil)
	server.Close()
	pair := server.TLS.Certificates[0]
	for _, namespace := range namespaces {
		s.Create(namespace, `{apiVersion: v1, kind: Secret, type: kubernetes.io/tls, metadata: {name: wild}, stringData: {tls.crt: %q, tls.key: %q}}`,
			pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
			pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))}))
	}
	return clientOf(net.JoinHostPort(rig.Host(), "443"), server.Client().Transport.(*http.Transport).TLSClientConfig)
}

// clientOf sends every request to one address.
func clientOf(address string, trust *tls.Config) *http.Client {
	return &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: trust,
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
}

func (s *space) awaitAnswer(client *http.Client, url, want string) {
	s.t.Helper()
	testkit.Eventually(s.t, url+" to answer "+want, func() error {
		response, err := client.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK || want != "" && string(body) != want {
			return fmt.Errorf("%s: %s", response.Status, body)
		}
		return nil
	})
}

func TestRoutesThroughASharedGatewayAndAPIsThatComeLater(t *testing.T) {
	s := newSpace(t)
	namespace := s.ref.Namespace
	infra := s.Namespace()
	s.echoService(infra)
	s.traefikClass()
	const settings = `ingressClass: %s, route: {host: "{hash}.example.com", tlsSecret: wild, shared: {service: %s, namespace: %s, port: 8080}}`
	h := s.serve(fmt.Sprintf(settings, namespace, "misspelt", infra))
	rewritten := "/inference/iris." + namespace

	// A replay takes the mended setting.
	contains(t, h.run(1, "apply", "-f", h.routed("%s, host: iris.%s.test", h.gatewayRoute(), namespace)), "kubernetes.route.shared")
	h.Stop()
	rig.WriteFile(t, h.settings, strings.Replace(string(must(os.ReadFile(h.settings))), "misspelt", "gate", 1))
	h.Restart()
	status := h.outcome(0, "replay", "iris")
	h.awaitAnswer(clientOf(strings.TrimPrefix(h.gatewayOfNamespace(), "http://")+":80", nil), status.URL+"/v2/a?b=c", rewritten+"/v2/a?b=c")
	h.hasRouteObjects(infra, "HTTPRoute")
	h.hasRouteObjects(namespace, "")

	contains(t, h.run(1, "apply", "-f", h.routed("kind: VirtualService, gateway: mesh-in, path: /iris, stripPrefix: true")), "Unsupported", "install Istio")
	h.installVirtualServices()
	h.run(0, "replay", "iris")
	h.hasRouteObjects(infra, "VirtualService")
	h.run(0, "apply", "-f", h.routed("kind: VirtualService, gateway: mesh-in, bypassGateway: true, timeout: 1500ms"))
	h.hasRouteObjects(namespace, "VirtualService")
	h.hasRouteObjects(infra, "")
	canary := must(route.Render(revision.Route{Kind: spec.RouteVirtualService, Host: "a.test", Path: "/", Gateway: "a/b"}, h.ref,
		metav1.ObjectMeta{Namespace: namespace, Name: "weighed"}, []route.Backend{{Service: "a", Weight: 80}, {Service: "b", Weight: 20}}))
	if err := h.cluster.Client.DryRun(t.Context(), canary[0], nil); err != nil {
		t.Errorf("a canary's VirtualService is refused: %v", err)
	}

	stripped := h.routed("path: /v1.0, stripPrefix: true, bypassGateway: true")
	contains(t, h.run(2, "apply", "-f", stripped), "spec.route.stripPrefix", "Middleware")
	client := h.certify(namespace, infra)
	h.startTraefik(namespace + "," + infra)
	h.awaitAnswer(client, h.outcome(0, "apply", "-f", stripped).URL+"/v2/health/ready", "")
	h.hasRouteObjects(namespace, "Ingress Middleware")

	status = h.outcome(0, "apply", "-f", h.routed("path: /v2"))
	h.awaitAnswer(client, status.URL+"/a%2Fb?c=d", rewritten+"/v2/a%2Fb?c=d")
	h.hasRouteObjects(infra, "Ingress Middleware")
	h.run(0, "delete", "iris")
	if left := h.routeObjects(infra) + h.routeObjects(namespace); left != "" {
		t.Errorf("the deletion left %s", left)
	}
}

//go:build e2e

package e2e

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/testkit"
)

var gateways = schema.GroupVersionResource{Group: "gateway.networking.k8s.io", Version: "v1", Resource: "gateways"}

// gatewayRoute makes the Gateway "web" in the namespace, and returns the fields of a route that leads through it.
func (s *space) gatewayRoute() string {
	s.t.Helper()
	s.CreateGlobal(`{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: %s},
spec: {controllerName: traefik.io/gateway-controller}}`, s.ref.Namespace)
	// Not by create, which would guess the resource "gatewaies".
	must(s.cluster.Client.Dynamic.Resource(gateways).Namespace(s.ref.Namespace).Create(s.t.Context(), &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "gateway.networking.k8s.io/v1", "kind": "Gateway", "metadata": map[string]any{"name": "web"},
		"spec": map[string]any{"gatewayClassName": s.ref.Namespace, "listeners": []any{
			map[string]any{"name": "web", "protocol": "HTTP", "port": int64(80), "hostname": "*." + s.ref.Namespace + ".test",
				"allowedRoutes": map[string]any{"namespaces": map[string]any{"from": "All"}}},
		}},
	}}, metav1.CreateOptions{}))
	return "gateway: web"
}

// gatewayOfNamespace is the URL of that Gateway.
func (s *space) gatewayOfNamespace() (url string) {
	s.t.Helper()
	testkit.Eventually(s.t, "the Gateway's address", func() error {
		gateway := must(s.cluster.Client.Get(s.t.Context(), gateways, s.ref.Namespace, "web"))
		if gateway == nil {
			s.t.Fatal("there is no Ingress and no Gateway")
		}
		addresses, _, _ := unstructured.NestedSlice(gateway.Object, "status", "addresses")
		if len(addresses) == 0 {
			return fmt.Errorf("its status is %v", gateway.Object["status"])
		}
		url = fmt.Sprint("http://", addresses[0].(map[string]any)["value"])
		return nil
	})
	return url
}

// traefikClass makes an IngressClass of Traefik's with the namespace's name.
func (s *space) traefikClass() {
	s.CreateGlobal(`{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: %s}, spec: {controller: traefik.io/ingress-controller}}`, s.ref.Namespace)
}

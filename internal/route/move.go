package route

import (
	"context"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Nowhere names the class or Gateway that a route is moving to, if that does not
// exist. Its object is edited in place, so the move would leave nothing that routes.
func Nowhere(ctx context.Context, c Getter, from, to *revision.Route) (missing string, err error) {
	switch {
	case from == nil || to == nil || from.Kind != to.Kind:
	case to.Kind == spec.RouteIngress && to.ClassName != "" && to.ClassName != from.ClassName:
		class, err := c.Get(ctx, networkingv1.SchemeGroupVersion.WithResource("ingressclasses"), "", to.ClassName)
		if err != nil || class == nil {
			return "IngressClass " + to.ClassName, err
		}
	case to.Kind == spec.RouteHTTPRoute && to.Gateway != from.Gateway:
		namespace, name, _ := strings.Cut(to.Gateway, "/")
		gateway, err := c.Get(ctx, gatewayAPI.WithResource("gateways"), namespace, name)
		if err != nil || gateway == nil {
			return "Gateway " + to.Gateway, err
		}
	}
	return "", nil
}

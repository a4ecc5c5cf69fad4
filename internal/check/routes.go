package check

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/route"
	"github.com/slipway-ml/slipway/pkg/spec"
)

var (
	gateways      = schema.GroupVersionResource{Group: "gateway.networking.k8s.io", Version: "v1", Resource: "gateways"}
	istioGateways = schema.GroupVersionResource{Group: "networking.istio.io", Version: "v1beta1", Resource: "gateways"}
)

func defaultKind(r config.Route) spec.RouteKind {
	if r.Gateway != "" {
		return cmp.Or(r.Kind, spec.RouteHTTPRoute)
	}
	return cmp.Or(r.Kind, spec.RouteIngress)
}

func ingressClass(ctx context.Context, s *site) finding {
	if kind := defaultKind(s.Kubernetes.Route); kind != spec.RouteIngress {
		return skipped("the default kind of route is %s", kind)
	}
	const choose = "install an Ingress controller, and set kubernetes.ingressClass to one of `kubectl get ingressclass`"
	class := s.Kubernetes.IngressClass
	switch controller, err := s.cluster.IngressController(ctx, class); {
	case err != nil:
		return unread("the IngressClasses", err)
	case controller == "" && class != "":
		return failed("there is no IngressClass %s", class).fix(choose)
	case controller == "":
		return warning("the cluster has no default IngressClass, so routes work only if a controller takes Ingresses with no class").fix(choose)
	default:
		return ok("the IngressClass %s belongs to %s", cmp.Or(class, "that is the default"), controller)
	}
}

func gateway(ctx context.Context, s *site) finding {
	r := s.Kubernetes.Route
	kind := defaultKind(r)
	if kind == spec.RouteIngress {
		return skipped("the default kind of route is %s", kind)
	}
	resource, project := gateways, "the Gateway API's CRDs and a controller"
	if kind == spec.RouteVirtualService {
		resource, project = istioGateways, "Istio"
	}
	if err := route.CheckServed(ctx, s.cluster, revision.Route{Kind: kind}); err != nil && fault.Of(err).Reason == fault.Unsupported {
		return failed("the cluster does not serve %s, the default kind of route", kind).fix("install %s, or change kubernetes.route.kind", project)
	} else if err != nil {
		return unread("the cluster's APIs", err)
	}
	namespaces, name := s.tenants(), r.Gateway
	if namespace, rest, qualified := strings.Cut(r.Gateway, "/"); qualified {
		namespaces, name = []string{namespace}, rest
	}
	switch {
	case name == "":
		return warning("%s is served, but there is no default gateway, so each document must name one", kind).fix("set kubernetes.route.gateway")
	case len(namespaces) == 0:
		return skipped("%s is served, and each namespace must have the Gateway %s; name one with -n", kind, name)
	}
	var findings []finding
	for _, namespace := range namespaces {
		findings = append(findings, s.gatewayAt(ctx, resource, namespace, name))
	}
	return worst(findings...)
}

// gatewayStatus is the part of a Gateway that tells whether it works.
type gatewayStatus struct {
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (s *site) gatewayAt(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) finding {
	what := "the Gateway " + namespace + "/" + name
	live, err := cluster.In[gatewayStatus](s.cluster, resource, namespace).Get(ctx, name)
	switch {
	case err != nil:
		return unread(what, err)
	case live == nil:
		return failed("%s does not exist", what).fix("create it, or set kubernetes.route.gateway to one of `kubectl get %s -A`", resource.GroupResource())
	case resource == istioGateways, s.Kubernetes.SkipRouteCheck:
		return ok("%s exists", what)
	}
	for _, condition := range []string{"Accepted", "Programmed"} {
		if c := cmp.Or(meta.FindStatusCondition(live.Status.Conditions, condition), &metav1.Condition{}); c.Status != metav1.ConditionTrue {
			return failed("%s is not %s: %s", what, condition, cmp.Or(c.Message, c.Reason, "no controller has answered")).
				fix("check its listeners, and that its GatewayClass has a running controller")
		}
	}
	return ok("%s is accepted and programmed", what)
}

func sharedGateway(ctx context.Context, s *site) finding {
	shared := s.Kubernetes.Route.Shared
	if shared.Service == "" {
		return skipped("kubernetes.route.shared is not set")
	}
	what := "the Service " + shared.Namespace + "/" + shared.Service
	switch service, err := cluster.In[corev1.Service](s.cluster, cluster.Services, shared.Namespace).Get(ctx, shared.Service); {
	case err != nil:
		return unread(what, err)
	case service == nil:
		return failed("%s does not exist", what).fix("create it, or correct kubernetes.route.shared")
	case service.Spec.Type != corev1.ServiceTypeExternalName &&
		!slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return int(p.Port) == shared.Port }):
		return failed("%s has no port %d", what, shared.Port).fix("correct kubernetes.route.shared.port")
	}
	return ok("%s exists, for port %d", what, shared.Port)
}

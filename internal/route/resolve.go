package route

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Cluster is what a route depends on besides the settings.
type Cluster interface {
	Discover(ctx context.Context, resource schema.GroupVersionResource) (served bool, err error)
	// IngressController names that of a class or, given "", of the default one. It is "" if there is none.
	IngressController(ctx context.Context, class string) (string, error)
}

// Resolve lays a document's route over the operator's settings, and says what the user should know.
// The route is nil if there is none, or no host for it. With no cluster, only the settings tell an Ingress's dialect.
func Resolve(ctx context.Context, c Cluster, cfg config.Kubernetes, ref events.Ref, s spec.ServiceSpec) (r *revision.Route, notices []string, err error) {
	asked := s.Route
	if err := Admit(cfg, ref, asked); err != nil || asked == nil {
		return nil, nil, err
	}
	if r = withDefaults(cfg, ref, s); r.Host == "" {
		return nil, []string{"the route has no host and the operator has set no kubernetes.domain or kubernetes.route.host, so the service is in-cluster only"}, nil
	}
	if r.Via != nil && r.GRPC {
		return nil, nil, unsupported("gRPC cannot go through the shared gateway, since its path names the method; set spec.route.bypassGateway")
	}
	if r.Kind == spec.RouteIngress {
		notices, err = resolveIngress(ctx, c, cfg, ref, *asked, r)
	} else {
		notices, err = resolveGateway(cfg.Route, ref, *asked, r)
	}
	if err != nil {
		return nil, nil, err
	}
	return r, notices, nil
}

// Admit refuses what the operator does not let a document ask of a route.
func Admit(cfg config.Kubernetes, ref events.Ref, asked *spec.Route) error {
	if asked == nil {
		return nil
	}
	if template := cfg.HostTemplate(); asked.Host != "" && template.Reserves(asked.Host, ref.Namespace, ref.Name) {
		return fault.Permanent(fault.Forbidden, "spec.route.host: %s is of the form %s, and is kept for a service of another namespace; "+
			"leave the host out to get %s, or choose one of another form", asked.Host, template, template.Host(ref.Namespace, ref.Name))
	}
	if namespace, _, qualified := strings.Cut(asked.Gateway, "/"); qualified && namespace != ref.Namespace &&
		asked.Gateway != cfg.Route.Gateway && !slices.Contains(cfg.Route.AllowGateways, asked.Gateway) {
		return fault.Permanent(fault.Forbidden,
			"spec.route.gateway: %s is in another namespace; name one of your own, or have the operator add it to kubernetes.route.allowGateways", asked.Gateway)
	}
	for _, key := range slices.Sorted(maps.Keys(asked.Annotations)) {
		if !slices.ContainsFunc(cfg.Route.AllowAnnotations, func(allowed string) bool {
			prefix, open := strings.CutSuffix(allowed, "*")
			return key == allowed || open && strings.HasPrefix(key, prefix)
		}) {
			return fault.Permanent(fault.Forbidden,
				"spec.route.annotations: %s is not allowed; take it out, or have the operator add it to kubernetes.route.allowAnnotations", key)
		}
	}
	return nil
}

// withDefaults fills in what is the same for every kind.
func withDefaults(cfg config.Kubernetes, ref events.Ref, s spec.ServiceSpec) *revision.Route {
	asked, defaults := s.Route, cfg.Route
	r := &revision.Route{
		Kind: chooseKind(defaults, *asked), Host: cmp.Or(asked.Host, cfg.HostTemplate().Host(ref.Namespace, ref.Name)),
		Path: "/" + strings.Trim(asked.Path, "/"), StripPrefix: asked.StripPrefix, GRPC: s.Protocol == spec.ProtocolGRPC,
		Timeout: defaults.Timeout, Annotations: asked.Annotations,
	}
	if asked.Timeout != nil {
		r.Timeout = asked.Timeout.Duration
	}
	size, _ := resource.ParseQuantity(defaults.MaxBodySize) // checked at start
	r.MaxBody = cmp.Or(asked.MaxBodySize, &size).Value()
	if asked.TLS != nil {
		r.TLS = new(*asked.TLS)
	} else if defaults.TLS {
		r.TLS = &spec.RouteTLS{}
	}
	if shared := defaults.Shared; shared.Service != "" && !asked.BypassGateway {
		prefix := strings.NewReplacer("{name}", ref.Name, "{namespace}", ref.Namespace).Replace(shared.Rewrite)
		r.Via = &revision.SharedGateway{Namespace: shared.Namespace, Service: shared.Service, Port: shared.Port, Prefix: strings.TrimSuffix(prefix, "/")}
	}
	return r
}

func chooseKind(defaults config.Route, asked spec.Route) spec.RouteKind {
	switch {
	case asked.Kind != "":
		return asked.Kind
	case asked.ClassName != "":
		return spec.RouteIngress
	case asked.Gateway != "" && defaults.Kind == spec.RouteIngress:
		return spec.RouteHTTPRoute
	case asked.Gateway+defaults.Gateway != "":
		return cmp.Or(defaults.Kind, spec.RouteHTTPRoute)
	}
	return cmp.Or(defaults.Kind, spec.RouteIngress)
}

func resolveGateway(defaults config.Route, ref events.Ref, asked spec.Route, r *revision.Route) (notices []string, err error) {
	r.Gateway = asked.Gateway
	// Istio's gateways and the Gateway API's are different objects.
	if (r.Kind == spec.RouteVirtualService) == (defaults.Kind == spec.RouteVirtualService) {
		r.Gateway = cmp.Or(r.Gateway, defaults.Gateway)
	}
	if r.Gateway == "" {
		return nil, unsupported("a route of the kind %s needs a gateway; set spec.route.gateway, or have the operator set kubernetes.route.gateway", r.Kind)
	}
	if !strings.Contains(r.Gateway, "/") {
		r.Gateway = ref.Namespace + "/" + r.Gateway
	}
	if r.TLS != nil && *r.TLS != (spec.RouteTLS{}) {
		return nil, unsupported("spec.route.tls: a route of the kind %s has the certificate of its Gateway's listener, and cannot name a Secret or an issuer; "+
			"set those on the Gateway %s, and write tls: {}", r.Kind, r.Gateway)
	}
	if r.MaxBody = 0; asked.MaxBodySize != nil {
		notices = append(notices, fmt.Sprintf("spec.route.maxBodySize has no effect: a route of the kind %s has no body limit, so the gateway's own holds", r.Kind))
	}
	return notices, nil
}

func unsupported(format string, args ...any) error {
	return fault.Permanent(fault.Unsupported, format, args...)
}

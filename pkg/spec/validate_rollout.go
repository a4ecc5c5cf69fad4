package spec

import (
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	methodForm = regexp.MustCompile(`^[A-Z]+$`)
	// routePathForm has nothing that a gateway could take for a pattern, or for its own syntax.
	routePathForm = regexp.MustCompile(`^(/[a-zA-Z0-9._~:@-]+)*/?$`)
)

func (r *report) positive(at string, d *metav1.Duration) {
	if d != nil && d.Duration <= 0 {
		r.add(at, "must be more than 0")
	}
}

func (r *report) rollout(s ServiceSpec) {
	rollout := s.Rollout
	r.positive("spec.rollout.timeout", rollout.Timeout)
	r.positive("spec.rollout.drain", rollout.Drain)
	oneOf(r, "spec.rollout.strategy", rollout.Strategy, StrategyRolling, StrategyReplace)
	if canary := rollout.Canary; canary != nil {
		if canary.Percent < 1 || canary.Percent > 99 {
			r.add("spec.rollout.canary.percent", "must be from 1 to 99; for all of the traffic, take canary out")
		}
		if rollout.Strategy == StrategyReplace {
			r.add("spec.rollout.canary", "runs two revisions at once, which the strategy Replace never does; keep one of them")
		}
	}
	if rollout.Smoke != nil {
		r.smoke(*rollout.Smoke)
		if s.Protocol == ProtocolGRPC {
			r.add("spec.rollout.smoke", "is an HTTP request, and the protocol is grpc; take it out")
		}
	}
}

func (r *report) smoke(smoke Smoke) {
	const at = "spec.rollout.smoke"
	if !isURLPath(smoke.Path) {
		r.add(at+".path", "must be a URL path that starts with /, such as /v1/completions")
	}
	if smoke.Method != "" && !methodForm.MatchString(smoke.Method) {
		r.add(at+".method", "must be an HTTP method in capitals, such as POST")
	}
	for _, name := range slices.Sorted(maps.Keys(smoke.Headers)) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(smoke.Headers[name]) {
			r.add(fieldPath(at+".headers", name), "must be a header's name, with a value of one line")
		}
	}
	if smoke.Status != 0 && (smoke.Status < 200 || smoke.Status > 599) {
		r.add(at+".status", "must be an HTTP status, from 200 to 599")
	}
	// It travels in a pod's arguments.
	const most = 64 << 10
	if len(smoke.Body)+len(smoke.Expect) > most {
		r.add(at+".body", "may have at most 64 KiB, together with expect")
	}
	r.positive(at+".timeout", smoke.Timeout)
}

func (r *report) autoscaling(a Autoscaling) {
	least := int32(1)
	if a.MinReplicas != nil {
		least = *a.MinReplicas
	}
	if least < 1 {
		r.add("spec.autoscaling.minReplicas", "must be 1 or more; `slipway stop` frees every replica")
	}
	if a.MaxReplicas < max(least, 1) {
		r.add("spec.autoscaling.maxReplicas", "is needed, and must be at least minReplicas")
	}
}

func (r *report) route(s ServiceSpec) {
	route := s.Route
	if _, err := netip.ParseAddr(route.Host); err == nil {
		r.add("spec.route.host", "must be a DNS name, not an IP address")
	} else if route.Host != "" && !isHostName(route.Host) {
		r.add("spec.route.host", "must be a lower-case DNS name such as iris.example.com, with no scheme, port or path")
	}
	if p := route.Path; !routePathForm.MatchString(p) || strings.Contains(p+"/", "/../") || strings.Contains(p+"/", "/./") {
		r.add("spec.route.path", "must be a plain path that starts with /, such as /iris, of letters, digits and . _ ~ : @ -")
	}
	if route.StripPrefix && s.Protocol == ProtocolGRPC {
		r.add("spec.route.stripPrefix", "cannot apply to gRPC, whose path names the method; take it out")
	}
	oneOf(r, "spec.route.kind", route.Kind, RouteIngress, RouteHTTPRoute, RouteVirtualService)
	r.subdomain("spec.route.className", route.ClassName)
	namespace, name, qualified := strings.Cut(route.Gateway, "/")
	if r.subdomain("spec.route.gateway", namespace); qualified {
		r.label("spec.route.gateway", namespace)
		if r.subdomain("spec.route.gateway", name); name == "" {
			r.add("spec.route.gateway", "must be NAME or NAMESPACE/NAME")
		}
	}
	switch {
	case route.ClassName != "" && (route.Gateway != "" || route.Kind != "" && route.Kind != RouteIngress):
		r.add("spec.route.className", "is for an Ingress, and gateway is for the other kinds; keep the one that suits")
	case route.Gateway != "" && route.Kind == RouteIngress:
		r.add("spec.route.gateway", "is not for an Ingress, which takes className")
	}
	if tls := route.TLS; tls != nil {
		r.subdomain("spec.route.tls.secretName", tls.SecretName)
		r.subdomain("spec.route.tls.issuer", tls.Issuer)
		r.subdomain("spec.route.tls.clusterIssuer", tls.ClusterIssuer)
		if tls.Issuer != "" && tls.ClusterIssuer != "" {
			r.add("spec.route.tls", "has issuer and clusterIssuer; keep exactly one of them")
		}
	}
	r.positive("spec.route.timeout", route.Timeout)
	if route.MaxBodySize != nil && route.MaxBodySize.Sign() <= 0 {
		r.add("spec.route.maxBodySize", "must be more than 0, such as 64Mi")
	}
	r.marks("spec.route", nil, route.Annotations)
}

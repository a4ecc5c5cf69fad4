package route

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const otherWays = "use an HTTPRoute or a class of ingress-nginx or Traefik, or have the operator set kubernetes.route.dialect"

func resolveIngress(ctx context.Context, c Cluster, cfg config.Kubernetes, ref events.Ref, asked spec.Route, r *revision.Route) (notices []string, err error) {
	r.ClassName = cmp.Or(asked.ClassName, cfg.IngressClass)
	if err := resolveCertificate(cfg.Route, ref, r); err != nil {
		return nil, err
	}
	if r.Dialect, err = chooseDialect(ctx, c, cfg, r.ClassName); err != nil {
		return nil, err
	}
	if err := checkRewrite(ctx, c, *r); err != nil {
		return nil, err
	}
	if r.GRPC && r.Dialect == "" {
		notices = append(notices, "Slipway does not know this Ingress controller, so gRPC works only if it heeds the Service's appProtocol; if not, "+otherWays)
	}
	if r.GRPC && r.Dialect == config.DialectNginx && r.TLS == nil {
		return nil, unsupported("ingress-nginx takes gRPC only over TLS; set spec.route.tls")
	}
	if !dialects[r.Dialect].limits {
		const why = " has no effect: Slipway cannot set it for one route of this Ingress controller, so the controller's own holds"
		if r.Timeout = 0; asked.Timeout != nil {
			notices = append(notices, "spec.route.timeout"+why)
		}
		if r.MaxBody = 0; asked.MaxBodySize != nil {
			notices = append(notices, "spec.route.maxBodySize"+why)
		}
	}
	own := partsOf(*r, site{}).annotations
	for _, key := range slices.Sorted(maps.Keys(r.Annotations)) {
		if value, set := own[key]; set && value != r.Annotations[key] && key != traefikMiddlewares {
			return nil, unsupported("spec.route.annotations: Slipway sets %s itself, from the route's fields; take it out", key)
		}
	}
	return notices, nil
}

func resolveCertificate(defaults config.Route, ref events.Ref, r *revision.Route) error {
	switch tls := r.TLS; {
	case tls == nil || *tls == spec.RouteTLS{}:
		if defaults.TLSSecret != "" {
			r.TLS = &spec.RouteTLS{SecretName: defaults.TLSSecret}
		}
	case r.Via != nil && tls.SecretName+tls.Issuer != "":
		return fault.Permanent(fault.Forbidden, "spec.route.tls: the Ingress lies in the shared gateway's namespace, whose Secrets and issuers "+
			"a document may not name; give only clusterIssuer, write tls: {}, or set spec.route.bypassGateway")
	case tls.SecretName == "":
		tls.SecretName = distinctName.Host(ref.Namespace, ref.Name) + "-tls"
	}
	return nil
}

// chooseDialect returns "" for a controller that Slipway does not know.
func chooseDialect(ctx context.Context, c Cluster, cfg config.Kubernetes, class string) (string, error) {
	if class == cfg.IngressClass && cfg.Route.Dialect != "" {
		return cfg.Route.Dialect, nil
	}
	if c == nil {
		return "", nil
	}
	controller, err := c.IngressController(ctx, class)
	for name, d := range dialects {
		if d.controller == controller {
			return name, nil
		}
	}
	return "", err
}

func checkRewrite(ctx context.Context, c Cluster, r revision.Route) error {
	if !rewrites(r) {
		return nil
	}
	what, undo := "spec.route.stripPrefix", "take it out"
	if r.Via != nil {
		what, undo = "the shared gateway", "set spec.route.bypassGateway"
	}
	if r.Dialect == "" {
		return unsupported("%s needs the path rewritten, and Slipway does not know how this Ingress controller does that; %s, %s", what, undo, otherWays)
	}
	if r.Dialect != config.DialectTraefik || c == nil {
		return nil
	}
	if served, err := c.Discover(ctx, middlewares); err != nil || served {
		return err
	}
	return unsupported("%s needs a Middleware of Traefik's, which the cluster does not serve; %s, use an HTTPRoute, "+
		"or have the operator install Traefik's CRDs and turn on its kubernetesCRD provider", what, undo)
}

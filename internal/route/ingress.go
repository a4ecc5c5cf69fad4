package route

import (
	"cmp"
	"context"
	"net"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/kube"
)

var ingress = kind{
	resource: ingresses,
	render:   renderIngress,
	pending:  ingressPending,
	address:  ingressAddress,
	claims:   ingressClaims,
}

var ingresses = networkingv1.SchemeGroupVersion.WithResource("ingresses")

// ingressParts is what a [dialect] may change of an Ingress.
type ingressParts struct {
	path        string
	pathType    networkingv1.PathType
	annotations map[string]string
	// needs holds the objects that the annotations refer to.
	needs []*kube.Object
}

func partsOf(r revision.Route, at site) ingressParts {
	parts := ingressParts{path: r.Path, pathType: networkingv1.PathTypePrefix, annotations: map[string]string{}}
	switch {
	case r.TLS == nil:
	case r.TLS.Issuer != "":
		parts.annotations["cert-manager.io/issuer"] = r.TLS.Issuer
	case r.TLS.ClusterIssuer != "":
		parts.annotations["cert-manager.io/cluster-issuer"] = r.TLS.ClusterIssuer
	}
	if d, known := dialects[r.Dialect]; known {
		d.adapt(r, at, &parts)
	}
	return parts
}

func renderIngress(r revision.Route, at site) []*kube.Object {
	parts := partsOf(r, at)
	port := fields{"name": "http"}
	if r.Via != nil {
		port = fields{"number": at.port}
	}
	path := fields{
		"path": parts.path, "pathType": string(parts.pathType),
		"backend": fields{"service": fields{"name": at.backends[0].Service, "port": port}},
	}
	content := fields{"rules": []any{fields{"host": r.Host, "http": fields{"paths": []any{path}}}}}
	if r.ClassName != "" {
		content["ingressClassName"] = r.ClassName
	}
	if r.TLS != nil {
		tls := fields{"hosts": []any{r.Host}}
		if r.TLS.SecretName != "" {
			tls["secretName"] = r.TLS.SecretName
		}
		content["tls"] = []any{tls}
	}
	return append(parts.needs, at.object(ingresses, "Ingress", parts.annotations, content))
}

func ingressPending(_ revision.Route, object *kube.Object) (string, error) {
	if ingressHost(object) != "" {
		return "", nil
	}
	return "no controller has given it an address; check spec.route.className or kubernetes.ingressClass, " +
		"or set kubernetes.skipRouteCheck if the controller publishes none", nil
}

func ingressAddress(_ context.Context, _ Getter, r revision.Route, object *kube.Object) string {
	if r.TLS != nil {
		return net.JoinHostPort(ingressHost(object), "443")
	}
	return net.JoinHostPort(ingressHost(object), "80")
}

func ingressHost(object *kube.Object) string {
	if typed, err := decode[networkingv1.Ingress](object); err == nil {
		for _, point := range typed.Status.LoadBalancer.Ingress {
			if host := cmp.Or(point.IP, point.Hostname); host != "" {
				return host
			}
		}
	}
	return ""
}

func ingressClaims(object *kube.Object) (claims []revision.Route, err error) {
	typed, err := decode[networkingv1.Ingress](object)
	for _, rule := range typed.Spec.Rules {
		if rule.HTTP != nil {
			for _, path := range rule.HTTP.Paths {
				claims = append(claims, claimsOf([]string{rule.Host}, path.Path)...)
			}
		}
	}
	return claims, err
}

package kubernetes

import (
	"cmp"
	"net/url"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/revision"
)

// route is a public host and path prefix.
type route struct{ host, path string }

// routeOf returns nil if the revision has no route, or no host for it.
func routeOf(rev *revision.Revision) *route {
	asked := rev.Spec().Route
	switch {
	case asked == nil:
		return nil
	case asked.Host != "":
		return &route{asked.Host, asked.Path}
	case rev.Defaults.Domain != "":
		return &route{rev.Ref.Name + "." + rev.Ref.Namespace + "." + rev.Defaults.Domain, asked.Path}
	}
	return nil
}

func (r route) url() string {
	u := url.URL{Scheme: "http", Host: r.host}
	if r.path != "/" {
		u.Path = r.path
	}
	return u.String()
}

func renderIngress(meta metav1.ObjectMeta, r route, class string) *networkingv1.Ingress {
	path := networkingv1.HTTPIngressPath{
		Path:     r.path,
		PathType: new(networkingv1.PathTypePrefix),
		Backend: networkingv1.IngressBackend{
			Service: &networkingv1.IngressServiceBackend{Name: meta.Name, Port: networkingv1.ServiceBackendPort{Name: portName}},
		},
	}
	ingress := &networkingv1.Ingress{ObjectMeta: meta, Spec: networkingv1.IngressSpec{
		Rules: []networkingv1.IngressRule{{
			Host:             r.host,
			IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{path}}},
		}},
	}}
	if class != "" {
		ingress.Spec.IngressClassName = &class
	}
	return ingress
}

// gatewayOf is the address that a controller has given the Ingress, or "".
func gatewayOf(ingress *networkingv1.Ingress) string {
	for _, point := range ingress.Status.LoadBalancer.Ingress {
		if host := cmp.Or(point.IP, point.Hostname); host != "" {
			return host
		}
	}
	return ""
}

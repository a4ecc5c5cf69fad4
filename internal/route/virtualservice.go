package route

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/kube"
)

var virtualService = kind{
	resource: virtualServices,
	project:  "Istio",
	weighs:   true,
	render:   renderVirtualService,
	claims:   virtualServiceClaims,
}

// Releases of Istio before 1.22 lack v1, and later ones still serve this.
var virtualServices = schema.GroupVersionResource{Group: "networking.istio.io", Version: "v1beta1", Resource: "virtualservices"}

func renderVirtualService(r revision.Route, at site) []*kube.Object {
	rule := func(match, path, replacement string) any {
		var destinations []any
		for _, b := range at.backends {
			// A short name is read in the object's own namespace, whatever the cluster's domain.
			destination := fields{"destination": fields{"host": b.Service, "port": fields{"number": at.port}}}
			if len(at.backends) > 1 {
				destination["weight"] = int64(b.Weight)
			}
			destinations = append(destinations, destination)
		}
		rule := fields{"match": []any{fields{"uri": fields{match: path}}}, "route": destinations}
		if replacement != path {
			rule["rewrite"] = fields{"uri": replacement}
		}
		if r.Timeout > 0 {
			rule["timeout"] = strconv.FormatFloat(float64(roundUp(r.Timeout, time.Millisecond))/1000, 'f', -1, 64) + "s"
		}
		return rule
	}
	// Istio's prefixes know no segments, so /iris alone would take /irises too.
	from, to := rewrite(r)
	rules := []any{rule("prefix", from+"/", to+"/")}
	if from != "" {
		rules = append(rules, rule("exact", from, cmp.Or(to, "/")))
	}
	return []*kube.Object{at.object(virtualServices, "VirtualService", nil, fields{"hosts": []any{r.Host}, "gateways": []any{r.Gateway}, "http": rules})}
}

func virtualServiceClaims(object *kube.Object) (claims []revision.Route, err error) {
	typed, err := decode[struct {
		Spec struct {
			Hosts, Gateways []string
			HTTP            []struct {
				Match []struct {
					URI struct{ Prefix, Exact, Regex string }
				}
			}
		}
	}](object)
	if !slices.ContainsFunc(typed.Spec.Gateways, func(g string) bool { return g != "mesh" }) {
		return nil, err
	}
	for _, rule := range typed.Spec.HTTP {
		if len(rule.Match) == 0 {
			claims = append(claims, claimsOf(typed.Spec.Hosts, "/")...)
		}
		for _, match := range rule.Match {
			claims = append(claims, claimsOf(typed.Spec.Hosts, match.URI.Prefix+match.URI.Exact+match.URI.Regex)...)
		}
	}
	return claims, err
}

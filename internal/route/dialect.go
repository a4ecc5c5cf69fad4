package route

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/revision"
)

// dialect is how one controller is told what an Ingress has no field for: a rewrite, gRPC and limits.
type dialect struct {
	// controller is the name in its IngressClasses.
	controller string
	// limits says whether it takes a timeout and a body limit for one route.
	limits      bool
	grpcService map[string]string
	adapt       func(r revision.Route, at site, parts *ingressParts)
}

var dialects = map[string]dialect{
	config.DialectNginx: {controller: "k8s.io/ingress-nginx", limits: true, adapt: adaptToNginx},
	// Its one body limit comes with buffering, which would hold a streamed answer back.
	config.DialectTraefik: {
		controller: "traefik.io/ingress-controller", adapt: adaptToTraefik,
		grpcService: map[string]string{traefikPrefix + "service.serversscheme": "h2c"},
	},
}

func adaptToNginx(r revision.Route, _ site, parts *ingressParts) {
	set := func(key, value string) { parts.annotations["nginx.ingress.kubernetes.io/"+key] = value }
	set("proxy-buffering", "off")
	if r.Timeout > 0 {
		seconds := strconv.FormatInt(roundUp(r.Timeout, time.Second), 10)
		set("proxy-read-timeout", seconds)
		set("proxy-send-timeout", seconds)
	}
	if r.MaxBody > 0 {
		set("proxy-body-size", strconv.FormatInt(r.MaxBody, 10))
	}
	if r.GRPC {
		set("backend-protocol", "GRPC")
	}
	if from, to := rewrite(r); from != to {
		parts.path, parts.pathType = "/(.*)", networkingv1.PathTypeImplementationSpecific
		set("use-regex", "true")
		set("rewrite-target", to+"/$1")
		if from != "" {
			// A class, since the controller may double a backslash. No other character of a path is special.
			parts.path = strings.ReplaceAll(from, ".", "[.]") + "(/|$)(.*)"
			set("rewrite-target", to+"/$2")
		}
	}
}

const (
	traefikPrefix      = "traefik.ingress.kubernetes.io/"
	traefikMiddlewares = traefikPrefix + "router.middlewares"
)

var middlewares = schema.GroupVersionResource{Group: "traefik.io", Version: "v1alpha1", Resource: "middlewares"}

func adaptToTraefik(r revision.Route, at site, parts *ingressParts) {
	if r.TLS != nil {
		parts.annotations[traefikPrefix+"router.tls"] = "true"
	}
	from, to := rewrite(r)
	if from == to {
		return
	}
	// Traefik knows it as NAMESPACE-NAME, with runs of dashes made one, which a plain name would not keep distinct.
	at.meta.Name = at.distinct
	id := strings.Join(strings.FieldsFunc(at.meta.Namespace+"-"+at.meta.Name, func(c rune) bool { return c == '-' }), "-")
	parts.annotations[traefikMiddlewares] = strings.TrimPrefix(fmt.Sprintf("%s,%s@kubernetescrd", r.Annotations[traefikMiddlewares], id), ",")
	// Its prefixes also match within a segment, where ".." could lead out of the rewritten path. No request may pass as it came.
	replace := fields{"regex": "^" + regexp.QuoteMeta(from) + "(?:/(.*)|.*)$", "replacement": to + "/${1}"}
	parts.needs = append(parts.needs, at.object(middlewares, "Middleware", nil, fields{"replacePathRegex": replace}))
}

func roundUp(d, unit time.Duration) int64 { return int64((d-1)/unit + 1) }

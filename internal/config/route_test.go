package config

import (
	"strings"
	"testing"
)

func TestRouteSettingsAreCheckedAtStart(t *testing.T) {
	for settings, want := range map[string]string{
		`domain: example.com, route: {gateway: infra/web, allowAnnotations: [a.io/*], shared: {service: g, namespace: n}}`: "",
		`route: {shared: {service: g, namespace: n, rewrite: /}}`:                                                          "",
		`route: {host: "{name}-{namespace}.example.com"}`:                                                                  "kubernetes.route.host",
		`domain: example.com, route: {host: "{hash}.example.com"}`:                                                         "keep one",
		`domain: Example.com`:           "kubernetes.domain",
		`route: {kind: Route}`:          "kubernetes.route.kind",
		`route: {allowGateways: [web]}`: "kubernetes.route.allowGateways",
		`route: {maxBodySize: big}`:     "kubernetes.route.maxBodySize",
		`route: {shared: {service: g}}`: "both service and namespace",
		`route: {shared: {service: g, namespace: n, rewrite: "/{name}-{namespace}"}}`:    "two services",
		`route: {shared: {service: g, namespace: n, rewrite: "/{name}.{namespace}/$1"}}`: "plain path",
	} {
		cfg, err := load(t, "kubernetes: {"+settings+"}")
		if err != nil {
			t.Fatal(err)
		}
		if err := cfg.Kubernetes.validateRoute(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

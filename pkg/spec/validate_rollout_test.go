package spec_test

import (
	"strings"
	"testing"
)

func TestInvalidRolloutsAndRoutes(t *testing.T) {
	for fields, want := range map[string]string{
		"rollout: {strategy: Recreate}":                        ".rollout.strategy: must be Rolling or Replace",
		"rollout: {drain: 0s}":                                 ".rollout.drain: must be more than 0",
		"rollout: {canary: {}}":                                ".rollout.canary.percent: must be from 1 to 99",
		"rollout: {canary: {percent: 100}}":                    ".rollout.canary.percent: must be from 1 to 99",
		"rollout: {canary: {percent: 20%}}":                    ".rollout.canary.percent: must be a whole number",
		"rollout: {strategy: Replace, canary: {percent: 5}}":   ".rollout.canary: runs two revisions",
		"rollout: {smoke: {}}":                                 ".rollout.smoke.path:",
		"rollout: {smoke: {path: /, method: post}}":            ".rollout.smoke.method:",
		"rollout: {smoke: {path: /, status: 99}}":              ".rollout.smoke.status:",
		`rollout: {smoke: {path: /, headers: {A: "b\nC: d"}}}`: ".rollout.smoke.headers.A:",
		"protocol: grpc, rollout: {smoke: {path: /}}":          ".rollout.smoke: is an HTTP request",
		"protocol: tcp":                                        ".protocol: must be http or grpc",
		"autoscaling: {}":                                      ".autoscaling.maxReplicas: is needed",
		"autoscaling: {minReplicas: 0, maxReplicas: 2}":        ".autoscaling.minReplicas:",
		"autoscaling: {minReplicas: 3, maxReplicas: 2}":        ".autoscaling.maxReplicas:",
		"route: {path: '/(.*)'}":                               ".route.path: must be a plain path",
		"route: {path: '/a;b'}":                                ".route.path: must be a plain path",
		"route: {kind: Route}":                                 ".route.kind: must be Ingress, HTTPRoute or VirtualService",
		"route: {kind: HTTPRoute, className: nginx}":           ".route.className: is for an Ingress",
		"route: {kind: Ingress, gateway: g}":                   ".route.gateway: is not for an Ingress",
		"route: {gateway: a/b/c}":                              ".route.gateway:",
		"route: {gateway: /b}":                                 ".route.gateway:",
		"route: {tls: {issuer: a, clusterIssuer: b}}":          ".route.tls: has issuer and clusterIssuer",
		"route: {maxBodySize: 0}":                              ".route.maxBodySize: must be more than 0",
		"route: {annotations: {'a b': c}}":                     ".route.annotations",
		"protocol: grpc, route: {path: /a, stripPrefix: true}": ".route.stripPrefix:",
	} {
		if err := parseSpec("image: app, " + fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", fields, err, want)
		}
	}
}

func TestValidRolloutsAndRoutes(t *testing.T) {
	for _, fields := range []string{
		`rollout: {drain: 10m, canary: {percent: 20}, smoke: {path: "/v1/x?n=1", body: '{"a": 1}', status: 200, expect: ok, timeout: 5s}}`,
		"autoscaling: {maxReplicas: 4, metrics: [{type: Pods, pods: {metric: {name: queue}, target: {type: AverageValue, averageValue: 5}}}]}",
		"route: {kind: HTTPRoute, gateway: edge/public, path: /v1.2/iris/, stripPrefix: true, tls: {}, timeout: 1h, maxBodySize: 64Mi}",
	} {
		if err := parseSpec("image: app, " + fields); err != nil {
			t.Errorf("%s: %v", fields, err)
		}
	}
}

package spec

import (
	"errors"
	"strings"
	"testing"
)

func TestPodFields(t *testing.T) {
	const cache = "volumes: [{name: cache, emptyDir: {}}], "
	for fields, want := range map[string]string{
		cache + "volumeMounts: [{name: cache, mountPath: /cache}], sidecars: [{name: a, image: b, volumeMounts: [{name: cache, mountPath: /mnt}]}]": "",
		"volumes: [{name: model-cache}], sharedMemory: 1Gi, envFrom: [{secretRef: {name: keys}}], resources: {limits: {nvidia.com/gpu: 2}}":         "",
		"volumeMounts: [{name: a, mountPath: /a}], podTemplate: {spec: {volumes: [{name: a}]}}":                                                     "",

		"volumes: [{name: a}, {name: a}]":                                             "spec.volumes[1].name: duplicate",
		"volumes: [{name: model-w}]":                                                  "spec.volumes[0].name: reserved",
		"volumes: [{name: slipway-shm}]":                                              "spec.volumes[0].name: reserved",
		"volumes: [{name: a, emptyDir: {}, secret: {secretName: s}}]":                 "spec.volumes[0]: emptyDir and secret",
		"volumeMounts: [{name: a, mountPath: /a}]":                                    "spec.volumeMounts[0].name: no volume",
		cache + "volumeMounts: [{name: cache, mountPath: a}]":                         "spec.volumeMounts[0].mountPath: absolute",
		cache + "volumeMounts: [{name: cache, mountPath: /mnt/models/w/x}]":           "spec.volumeMounts[0].mountPath: overlaps",
		cache + "volumeMounts: [{name: cache, mountPath: /dev/shm}], sharedMemory: 1": "spec.volumeMounts[0].mountPath: sharedMemory",
		"metrics: {}":                                                     "",
		"metrics: {path: metrics}":                                        "spec.metrics.path: starts with /",
		"metrics: {path: '/m?a=b'}":                                       "spec.metrics.path: no query",
		"metrics: {port: 70000}":                                          "spec.metrics.port: 65535",
		"protocol: grpc, metrics: {}":                                     "spec.metrics.port: gRPC",
		"sharedMemory: 0":                                                 "spec.sharedMemory: more than 0",
		"envFrom: [{prefix: A}]":                                          "spec.envFrom[0]: exactly one",
		"sidecars: [{name: server, image: a}]":                            "spec.sidecars[0].name: reserved",
		"sidecars: [{name: a, image: a}, {name: a, image: a}]":            "spec.sidecars[1].name: duplicate",
		"sidecars: [{name: a}]":                                           "spec.sidecars[0].image: missing",
		"sidecars: [{name: a, image: a, restartPolicy: Never}]":           "spec.sidecars[0].restartPolicy: Always",
		"sidecars: [{name: a, image: a, ports: [{containerPort: 8080}]}]": "spec.sidecars[0].ports[0].containerPort: the server's",
		"sidecars: [{name: a, image: a, mountModels: true}]":              "spec.sidecars[0].mountModels: baked",
		"tolerations: [{key: a, effect: Noschedule}]":                     "spec.tolerations[0].effect: NoSchedule",
		"resources: {limits: {nvidia.com/gpu: 0.5}}":                      "nvidia.com/gpu: whole",
		"resources: {requests: {nvidia.com/gpu: 1}}":                      "nvidia.com/gpu: its limit",
		"protocol: grpc, readyPath: /v2/health/ready":                     "spec.readyPath: gRPC",
	} {
		_, err := Parse([]byte(`{apiVersion: slipway.dev/v1, kind: ModelService, metadata: {name: a},
			spec: {image: a, models: [{name: w, uri: "s3://b/w", delivery: bake}], `+fields+`}}`), Options{})
		if err == nil && want == "" {
			continue
		}
		path, words, _ := strings.Cut(want, ": ")
		invalid, _ := errors.AsType[*Error](err)
		if want == "" || invalid == nil || len(invalid.Problems) != 1 ||
			!strings.Contains(invalid.Problems[0].Path, path) || !strings.Contains(invalid.Problems[0].Message, words) {
			t.Errorf("%s: got %v, want %q", fields, err, want)
		}
	}
}

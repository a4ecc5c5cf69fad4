package spec_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/pkg/spec"
)

// parseSpec parses a document whose spec has these fields, all on line 4.
func parseSpec(fields string) error {
	_, err := spec.Parse([]byte(strings.TrimSpace(head)+" {"+fields+"}"), spec.Options{})
	return err
}

func TestInvalidSpecs(t *testing.T) {
	const app = "image: app, "
	model := func(fields string) string { return app + "models: [{name: m, external: k, " + fields + "}]" }
	for fields, want := range map[string]string{
		app + "Port: 1":                       `.Port: unknown field; the nearest known name is "port"`,
		"Image: app":                          `.Image: unknown field; the nearest known name is "image"`,
		app + "serviceAccount: a":             `.serviceAccount: unknown field; the nearest known name is "serviceAccountName"`,
		app + "x-note: a":                     ".x-note: unknown field",
		app + "env: [{name: A, vaule: b}]":    `.env[0].vaule: unknown field; the nearest known name is "value"`,
		app + "resources: {limit: {}}":        `.resources.limit: unknown field; the nearest known name is "limits"`,
		app + "resources: {limits: {gpu: 1}}": `.resources.limits.gpu: unknown resource; the nearest known name is "nvidia.com/gpu"`,
		app + "podTemplate: {spec: {volumes: [{name: v, emptydir: {}}]}}": `.podTemplate.spec.volumes[0].emptydir: unknown field; the nearest known name is "emptyDir"`,

		"image: [a]":                    ".image: must be a string, not a list",
		"build: scratch":                ".build: must be a mapping",
		app + "command: run it":         ".command: must be a list",
		app + "args: [a, null]":         ".args[1]: is null",
		app + "env: [A=b]":              ".env[0]: must be a mapping",
		app + `port: "80"`:              `.port: must be a whole number, not the quoted text "80"`,
		app + "replicas: 1.5":           ".replicas: must be a whole number",
		app + "replicas: 4294967297":    ".replicas: 4294967297 is out of range",
		app + "rollout: {timeout: 30}":  ".rollout.timeout: must be a duration",
		app + "rollout: {timeout: -1s}": ".rollout.timeout: must be more than 0",
		model("unpack: maybe"):          ".models[0].unpack: must be true or false",

		app + "resources: {limits: {memory: 1GB}}":                ".resources.limits.memory: must be a quantity",
		app + "resources: {limits: {cpu: 1e-999999999}}":          ".resources.limits.cpu: must be a quantity",
		app + "resources: {limits: {cpu: -1}}":                    ".resources.limits.cpu: must be 0 or more",
		app + "resources: {limits: {cpu: 1}, requests: {cpu: 2}}": ".resources.requests.cpu: 2 is more than its limit, 1",

		"":                                     ": needs exactly one of image and build",
		app + "build: {base: b}":               ": has image and build",
		"build: {}":                            ".build: needs exactly one of base, dockerfile, python, bento and external",
		"build: {base: b, external: k}":        ".build: has base and external",
		"build: {base: scratch}, command: [a]": ".build.context: is needed",
		"build: {base: b, platform: amd64}":    ".build.platform:",
		"build: {base: b, context: .}":         ".build.context: is a local path, which only the CLI can read; `slipway upload",
		`build: {external: "a\nb"}`:            ".build.external: must be one line",
		"image: https://example.com/app":       ".image: is not a valid image reference",
		"image: app@sha256:12":                 ".image: is not a valid image reference",

		"build: {base: scratch, context: 'file:///a'}": ".command: is needed",

		app + "port: 0":                       ".port: must be from 1 to 65535",
		app + "port: 65536":                   ".port: must be from 1 to 65535",
		app + "readyPath: healthz":            ".readyPath:",
		app + `command: [""]`:                 ".command[0]:",
		app + `args: ["\0"]`:                  ".args[0]: holds a NUL",
		app + "serviceAccountName: A":         ".serviceAccountName:",
		app + "route: {host: 'a.com:80'}":     ".route.host:",
		app + "route: {host: 10.0.0.1}":       ".route.host: must be a DNS name, not an IP",
		app + "route: {path: iris}":           ".route.path:",
		app + "route: {path: /a/..}":          ".route.path:",
		app + "env: [{value: a}]":             ".env[0].name: is missing",
		app + "env: [{name: A=b}]":            ".env[0].name: must be printable",
		app + "env: [{name: A}, {name: A}]":   ".env[1].name: duplicate",
		app + "env: [{name: MODEL_DIR}]":      ".env[0].name: MODEL_DIR is reserved",
		app + "env: [{name: MODEL_DIR_A}]":    ".env[0].name: MODEL_DIR_A is reserved",
		app + "env: [{name: PORT, value: 1}]": ".env[0].name: PORT is set by Slipway, to 8080",

		app + "env: [{name: A, valueFrom: {}}]":                                   ".env[0].valueFrom: needs exactly one",
		app + "env: [{name: A, valueFrom: {secretKeyRef: {name: s}}}]":            ".env[0].valueFrom.secretKeyRef.key: is missing",
		app + "env: [{name: A, value: a, valueFrom: {fieldRef: {fieldPath: p}}}]": ".env[0]: has value and valueFrom",
		app + "models: [{name: m, external: k}, {name: m, external: k}]":          ".models[1].name: duplicate",

		app + "models: [{name: m}]":                            ".models[0]: needs exactly one of uri and external",
		app + "models: [{name: M_1, external: k}]":             `.models[0].name: "M_1" is not a DNS label`,
		app + "models: [{name: m, uri: ./m}]":                  ".models[0].uri: is a local path",
		app + "models: [{name: m, uri: 's3://'}]":              ".models[0].uri: names nothing",
		app + "models: [{name: m, uri: 'upload://sha256:12'}]": ".models[0].uri: must be upload://",
		model("uri: 's3://b'"):                                 ".models[0]: has uri and external",
		model("sha256: abc"):                                   ".models[0].sha256:",
		model("digest: " + strings.Repeat("a", 64)):            ".models[0].digest:",
		model("include: ['[a']"):                               ".models[0].include[0]:",
		model("exclude: ['']"):                                 ".models[0].exclude[0]:",
		model("delivery: post"):                                ".models[0].delivery:",
		model("mountPath: models"):                             `.models[0].mountPath: "models" is not an absolute path`,
		model("mountPath: /app/"):                              ".models[0].mountPath: a model at /app",
		model("mountPath: /a/.."):                              ".models[0].mountPath: a model at / ",
		model("mountPath: /mnt}, {name: b, external: k"):       `.models[1].mountPath: "/mnt/models/b" overlaps "/mnt"`,
		model("}, {name: b, external: k, mountPath: /mnt"):     `.models[1].mountPath: "/mnt" overlaps`,
	} {
		wantProblems(t, parseSpec(fields), "line 4: spec"+want)
	}
}

func TestValidSpecs(t *testing.T) {
	sum := strings.Repeat("a", 64)
	for _, fields := range []string{
		"build: {base: 'python:3.13'}",
		"build: {external: 4f2a9c1, platform: linux/arm/v7}",
		"build: {base: scratch, context: 'upload://sha256:" + sum + "'}, command: [/app/a]",
		"image: '127.0.0.1:5000/a/b@sha256:" + sum + "', replicas: 0, route: {}, readyPath: '/ready?full=1'",
		"image: app, port: 9000, env: [{name: PORT, value: 9000}, {name: EMPTY, value: }]",
		"image: app, resources: {limits: {nvidia.com/gpu: 1, hugepages-2Mi: 2Mi}}",
		"image: app, models: [{name: a, uri: 'any://x:y/z@v1', mountPath: /app/m}, {name: b, uri: 'abfs://c@account/p', mountPath: /app/m2}]",
		"image: app, podTemplate: {spec: {containers: [{name: c, livenessProbe: {httpGet: {port: http}}, startupProbe: {tcpSocket: {port: 80}}}]}}",
	} {
		if err := parseSpec(fields); err != nil {
			t.Errorf("%s: %v", fields, err)
		}
	}
}

func TestInvalidHeads(t *testing.T) {
	for _, tt := range []struct{ old, new, want string }{
		{"/v1", "/v2", "line 1: apiVersion: must be slipway.dev/v1"},
		{"kind: ModelService\n", "", "line 1: kind: is missing"},
		{"{name: iris}", "{}", "line 3: metadata.name: is missing"},
		{"iris", strings.Repeat("a", 64), "line 3: metadata.name:"},
		{"iris", "iris, namespace: a.b", "line 3: metadata.namespace:"},
		{"iris", "iris, labels: {a.com/b: c d}", "line 3: metadata.labels.a.com/b: the value"},
		{"iris", "iris, annotations: {a b: c}", "line 3: metadata.annotations.a b: the key"},
	} {
		_, err := spec.Parse([]byte(edit(plain, tt.old, tt.new)), spec.Options{})
		wantProblems(t, err, tt.want)
	}
}

func TestCredentialsAreRefusedAndNotRepeated(t *testing.T) {
	for fields, want := range map[string]string{
		"image: app, models: [{name: m, uri: 'https://u:MARKER@example.com/m'}]":   "documents are stored",
		"image: app, models: [{name: m, uri: 's3://u:MARKER%@bucket/m'}]":          "documents are stored",
		"image: app, models: [{name: m, uri: 'https://MARKER@example.com/m'}]":     "documents are stored",
		"image: app, models: [{name: m, uri: 'https://u:MARKER/a@example.com/m'}]": "not a valid URL",
		"image: app, models: ['https://u:MARKER@example.com/m']":                   "must be a mapping",
		"build: {base: b, context: 'http://:MARKER@example.com'}":                  "documents are stored",
		"image: 'u:MARKER@example.com/app'":                                        "documents are stored",
	} {
		if err := parseSpec(fields); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "MARKER") {
			t.Errorf("%s: got %v, want %q", fields, err, want)
		}
	}
}

func TestValidateAValueMadeInGo(t *testing.T) {
	m := parseOne(t, plain)
	m.Metadata.Namespace = ""
	m.Spec.Models[0].URI = "../model"
	if err := m.Validate(spec.Options{LocalPaths: true}); err != nil {
		t.Error(err)
	}
	m.Spec.PodTemplate = json.RawMessage(`{"spek": {}}`)
	wantProblems(t, m.Validate(spec.Options{}), "spec.podTemplate.spek: unknown field", "spec.models[0].uri: is a local path")
	m.Spec.PodTemplate = json.RawMessage(`{`)
	wantProblems(t, m.Validate(spec.Options{LocalPaths: true}), "spec.podTemplate: is not valid JSON")
}

func TestIsLocalPath(t *testing.T) {
	for uri, want := range map[string]bool{
		".": true, "model": true, "/srv/m": true, `C:\m`: true, "./a://b": true,
		"": false, "file:///m": false, "HTTPS://example.com": false, "git+ssh://host/r": false,
	} {
		if spec.IsLocalPath(uri) != want {
			t.Errorf("IsLocalPath(%q) is not %v", uri, want)
		}
	}
}

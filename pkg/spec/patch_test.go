package spec_test

import (
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/pkg/spec"
)

func apply(base spec.ModelService, patch string, o spec.Options) (spec.ModelService, error) {
	p, err := spec.ParsePatch([]byte(patch), o)
	if err != nil {
		return spec.ModelService{}, err
	}
	doc, err := p.Apply(spec.Document{Service: &base}, o)
	if err != nil {
		return spec.ModelService{}, err
	}
	return *doc.Service, nil
}

func TestPatch(t *testing.T) {
	const (
		app    = "image: app, "
		secret = "valueFrom: {secretKeyRef: {name: s, key: k}}"
	)
	for _, tt := range []struct{ base, patch, want string }{
		{app + "port: 1", "", app + "port: 1"},
		{app + "port: 1, route: {}", "port: null, route: null, replicas: 0", app + "replicas: 0"},
		{app + "args: [a, b]", "args: [1.10]", app + "args: ['1.10']"},
		{app + "route: {host: a, path: /a}", "route: {path: null}", app + "route: {host: a}"},
		{app, "route: {host: null}", app + "route: {}"},
		{app + "resources: {limits: {cpu: 1, memory: 1Gi}}", "resources: {limits: {cpu: null}}", app + "resources: {limits: {memory: 1Gi}}"},
		{app + "podTemplate: {spec: {nodeSelector: {a: b}}}", "podTemplate: {spec: {nodeSelector: {c: 1}}}",
			app + "podTemplate: {spec: {nodeSelector: {a: b, c: '1'}}}"},
		{app, "build: {base: b}", "build: {base: b}"},
		{"build: {base: b}", app, app},
		{"build: {base: b, platform: linux/arm64}", "build: {base: c}", "build: {base: c, platform: linux/arm64}"},
		{app + "models: [{name: a, external: k, unpack: true}, {name: b, uri: 's3://b'}]",
			"models: [{name: c, external: k}, {name: b, external: j}, {name: a, uri: 's3://a'}]",
			app + "models: [{name: a, uri: 's3://a', unpack: true}, {name: b, external: j}, {name: c, external: k}]"},
		{app + "models: [{name: a, external: k}, {name: b, external: k}]",
			"models: [{name: a, $patch: delete}, {name: absent, $patch: delete}]", app + "models: [{name: b, external: k}]"},
		{app + "models: [{name: a, external: k}]", "models: null", app},
		{app + "env: [{name: A, value: a}, {name: B, " + secret + "}]", "env: [{name: A, " + secret + "}, {name: B, value: ''}]",
			app + "env: [{name: A, " + secret + "}, {name: B}]"},
		{app + "env: [{name: A, value: a}]", "env: [{name: B, value: 010}]", app + "env: [{name: A, value: a}, {name: B, value: '010'}]"},
	} {
		base := parseOne(t, head+"  {"+tt.base+"}")
		before, want := marshal(t, base), marshal(t, parseOne(t, head+"  {"+tt.want+"}"))
		p, err := spec.ParsePatch([]byte("spec: {"+tt.patch+"}"), spec.Options{})
		if err != nil {
			t.Fatalf("%s: %v", tt.patch, err)
		}
		for range 2 { // applying a patch must not use it up
			if got, err := p.Apply(spec.Document{Service: &base}, spec.Options{}); err != nil || marshal(t, got) != want {
				t.Errorf("%s: %v\ngot  %s\nwant %s", tt.patch, err, marshal(t, got), want)
			}
		}
		if marshal(t, base) != before {
			t.Errorf("%s changed its base", tt.patch)
		}
	}
}

func TestPatchMayRepeatTheIdentity(t *testing.T) {
	got, err := apply(parseOne(t, plain), `{"kind":"ModelService","metadata":{"name":"iris","labels":{"v":1.10}}}`, spec.Options{})
	if err != nil || got.Metadata.Labels["v"] != "1.10" {
		t.Errorf("got %+v, %v", got.Metadata, err)
	}
}

func TestBadPatches(t *testing.T) {
	for patch, want := range map[string]string{
		"":                            "the input holds no document",
		"hello":                       "line 1: must be a mapping",
		"spec: {}\n---\nspec: {}":     "line 3: a patch is one document",
		"models: []":                  "line 1: models: unknown field",
		"spec:\n  prot: null":         `line 2: spec.prot: unknown field; the nearest known name is "port"`,
		"spec:\n  port: a":            "line 2: spec.port: must be a whole number",
		"spec:\n  replicas: -1":       "line 2: spec.replicas: must be 0 or more",
		"spec:\n  image: null":        "line 1: spec: needs exactly one",
		"kind: Other":                 "line 1: kind: a patch cannot change",
		"metadata: {name: rose}":      "line 1: metadata.name: a patch cannot change",
		"metadata: {namespace: null}": "line 1: metadata.namespace: a patch cannot change",
		"metadata: null":              "line 1: metadata: a patch cannot remove",

		"spec: {image: a, build: {base: b}}":            "line 1: spec: has image and build",
		"spec: {models: [{uri: 's3://a'}]}":             "line 1: spec.models[0].name: is missing",
		"spec: {env: [{name: A}, {name: A}]}":           "line 1: spec.env[1].name: duplicate",
		"spec: {env: [{name: A, $patch: replace}]}":     `line 1: spec.env[0].$patch: must be "delete"`,
		"spec:\n  models:\n  - {name: b, uri: ./model}": "line 3: spec.models[1].uri: is a local path",
	} {
		_, err := apply(parseOne(t, plain), patch, spec.Options{})
		wantProblems(t, err, want)
	}
}

func TestTouches(t *testing.T) {
	p, err := spec.ParsePatch([]byte(`{"spec": {"build": {"base": "b"}, "route": null,
		"models": [{"name": "a", "uri": "s3://a"}, {"name": "b", "unpack": true}, {"name": "gone", "$patch": "delete"}]}}`), spec.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{
		"build": true, "build base": true, "models a uri": true, "models b": true, "models gone uri": true, "route host": true,
		"image": false, "build context": false, "models b uri": false, "models c": false, "env A value": false,
	} {
		if p.Touches(strings.Fields(path)...) != want {
			t.Errorf("Touches(%s) is not %v", path, want)
		}
	}
	if (spec.Patch{}).Touches("image") {
		t.Error("the zero Patch touches the image")
	}
}

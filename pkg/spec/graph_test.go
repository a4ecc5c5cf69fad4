package spec_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/pkg/spec"
)

const graphHead = "apiVersion: slipway.dev/v1\nkind: ModelService\nmetadata: {name: llm}\nspec:\n"

func parseGraph(t *testing.T, body string) spec.ModelService {
	t.Helper()
	docs, err := spec.Parse([]byte(graphHead+body), spec.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return docs[0]
}

const inheriting = `
  image: base
  command: [serve]
  args: [--all]
  nodeSelector: {gpu: h100}
  resources: {limits: {memory: 1Gi}}
  env: [{name: A, value: a}, {name: B, value: b}]
  models: [{name: w, uri: "s3://b/w", secret: keys, sha256: ` + "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa" + `}]
  route: {host: llm.test}
  rollout: {timeout: 1m, canary: {percent: 5}}
  components:
  - {name: front, args: [], nodeSelector: {}, resources: {}, models: [{name: w, mountPath: /w}]}
  - name: worker
    build: {external: abc}
    rollout: {drain: 1s}
    env: [{name: C, value: c}, {name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
    models: [{name: x, uri: "s3://b/x"}, {name: w, uri: "s3://b/other"}]
`

func TestComponentsInheritWhatTheyDoNotSet(t *testing.T) {
	doc := parseGraph(t, inheriting)
	want := []string{`
  image: base
  command: [serve]
  env: [{name: A, value: a}, {name: B, value: b}]
  models: [{name: w, uri: "s3://b/w", secret: keys, mountPath: /w, sha256: ` + strings.Repeat("a", 64) + `}]
  route: {host: llm.test}
  rollout: {timeout: 1m, canary: {percent: 5}}
`, `
  build: {external: abc}
  command: [serve]
  args: [--all]
  nodeSelector: {gpu: h100}
  resources: {limits: {memory: 1Gi}}
  env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: B, value: b}, {name: C, value: c}]
  models: [{name: w, uri: "s3://b/other", secret: keys}, {name: x, uri: "s3://b/x"}]
  rollout: {drain: 1s, canary: {percent: 5}}
`}
	// The record holds it as JSON, where an empty list must still turn down the service's.
	var stored spec.ModelService
	if data, err := json.Marshal(doc); err != nil || json.Unmarshal(data, &stored) != nil || !reflect.DeepEqual(stored, doc) {
		t.Fatalf("it changed in JSON (error: %v): %s", err, data)
	}
	for i, c := range stored.Spec.Graph() {
		got, _ := json.Marshal(c.ServiceSpec)
		if plain, _ := json.Marshal(parseGraph(t, want[i]).Spec); string(got) != string(plain) {
			t.Errorf("%s is\n%s, want\n%s", c.Name, got, plain)
		}
	}
}

func TestTheFirstComponentTakesTheRouteUnlessItNamesAnother(t *testing.T) {
	for route, want := range map[string]string{"{}": "a", "{component: b}": "b"} {
		s := parseGraph(t, "  image: x\n  route: "+route+"\n  components: [{name: a}, {name: b}]").Spec
		for _, c := range s.Graph() {
			if (c.Route != nil) != (c.Name == want) || s.Front() != want {
				t.Errorf("with the route %s, %s has %+v", route, c.Name, c.Route)
			}
		}
	}
}

func TestAGraphsProblemsAreGivenOnceWhereTheyWereWritten(t *testing.T) {
	for body, want := range map[string]string{
		"  components:\n  - {name: a, image: x}\n  - {name: b}":                                                     "line 7: spec.components[1]: needs exactly one of image and build",
		"  image: x\n  components:\n  - {name: a}\n  - {name: a}":                                                   "line 8: spec.components[1].name: duplicate name \"a\", also in spec.components[0]",
		"  image: x\n  components:\n  - {name: A}":                                                                  "line 7: spec.components[0].name: \"A\" is not a DNS label",
		"  image: x\n  components:\n  - {name: a, replica: 2}":                                                      "line 7: spec.components[0].replica: unknown field; the nearest known name is \"replicas\"",
		"  image: x\n  components:\n  - {name: a, port: 0}":                                                         "line 7: spec.components[0].port: must be from 1",
		"  image: x\n  components:\n  - null":                                                                       "line 7: spec.components[0]: is null",
		"  image: x\n  components: {a: {}}":                                                                         "line 6: spec.components: must be a list",
		"  components:\n  - {name: a, image: [x]}":                                                                  "line 6: spec.components[0].image: must be a string",
		"  image: x\n  readyPath: up\n  components: [{name: a}, {name: b}]":                                         "line 6: spec.readyPath: must be a URL path",
		"  image: x\n  readyPath: up\n  components: [{name: a, readyPath: /}, {name: b}]":                           "(as the component b inherits it)",
		"  image: x\n  components:\n  - {name: a, deploy: false}":                                                   "spec.components[0].deploy: is for the whole service; move it to spec.deploy",
		"  image: x\n  components:\n  - {name: a, components: [{name: b}]}":                                         "spec.components[0].components: is for the whole service",
		"  image: x\n  route: {component: fornt}\n  components: [{name: front}]":                                    "line 6: spec.route.component: there is no component \"fornt\"; the nearest name is \"front\"",
		"  image: x\n  route: {component: a}":                                                                       "spec.route.component: names one of spec.components, and there are none",
		"  image: x\n  route: {}\n  components: [{name: a, route: {}}]":                                             "spec.components[0].route: is a second route",
		"  image: x\n  env: [{name: COMPONENT_URL_A}]\n  components: [{name: a}]":                                   "spec.env[0].name: COMPONENT_URL_A is reserved",
		"  image: x\n  env: [{name: A}]\n  components:\n  - {name: a, env: [{name: B}, {name: A}, {name: \"\"}]}":   "line 8: spec.components[0].env[2].name: is missing",
		"  image: x\n  models: [{name: w, uri: 's3://b/w'}]\n  components:\n  - {name: a, models: [{name: other}]}": "line 8: spec.components[0].models[0]: needs exactly one of uri and external",
		"  image: x\n  claims: [{name: c, create: true}]":                                                           "spec.claims[0].size: is needed to create a claim",
		"  image: x\n  claims: [{name: c, size: 1Gi}]":                                                              "spec.claims[0]: describes a claim to make; set create: true",
		"  image: x\n  claims: [{name: c}]\n  volumes: [{name: c, emptyDir: {}}]":                                   "spec.volumes[0].name: \"c\" is also the name of a claim",
	} {
		_, err := spec.Parse([]byte(graphHead+body), spec.Options{})
		if problems, ok := errors.AsType[*spec.Error](err); !ok || len(problems.Problems) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v\nwant  %s", body, err, want)
		}
	}
}

func TestAGraphHasLimits(t *testing.T) {
	list := func(n int, format string) (text string) {
		for i := range n {
			text += fmt.Sprintf(format+", ", i)
		}
		return "[" + text + "]"
	}
	graph := func(models, components int) error {
		_, err := spec.Parse(fmt.Appendf(nil, "%s  image: x\n  models: %s\n  components: %s",
			graphHead, list(models, "{name: m%d, uri: 's3://b/m'}"), list(components, "{name: c%d}")), spec.Options{})
		return err
	}
	if err := errors.Join(graph(10, 25), graph(64, 4)); err != nil {
		t.Error(err)
	}
	for want, err := range map[string]error{"limits.components": graph(1, 26), "limits.models": graph(11, 25)} {
		if !errors.Is(err, spec.ErrTooLarge) || !strings.Contains(err.Error(), want) {
			t.Errorf("past %s: %v", want, err)
		}
	}
}

func TestAPatchFindsComponentsAndTheirModelsByName(t *testing.T) {
	patch, err := spec.ParsePatch([]byte(`spec:
  components:
  - {name: front, $patch: delete}
  - {name: worker, image: other, env: [{name: C, $patch: delete}], models: [{name: x, external: key}]}
  - {name: new, env: [{name: gone, $patch: delete}]}`), spec.Options{})
	if err != nil {
		t.Fatal(err)
	}
	doc, err := patch.Apply(spec.Document{Service: new(parseGraph(t, inheriting))}, spec.Options{})
	if err != nil {
		t.Fatal(err)
	}
	c := doc.Service.Spec.Components
	if len(c) != 2 || c[0].Image != "other" || c[0].Build != nil || len(c[0].Env) != 1 || len(c[0].Models) != 2 ||
		c[0].Models[0].External != "key" || c[0].Models[0].URI != "" || c[1].Name != "new" || c[1].Env != nil {
		t.Errorf("components: %+v", c)
	}
	if !patch.Touches("components", "worker", "image") || patch.Touches("components", "worker", "models", "w", "uri") || patch.Touches("image") {
		t.Error("it touches other inputs than it names")
	}
}

package spec_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/pkg/spec"
)

func TestInvalidPickers(t *testing.T) {
	picker := func(fields string) string {
		return "components: [{name: web}, {name: pick, type: epp, " + fields + "}]"
	}
	for fields, want := range map[string]string{
		"type: epp":                             "spec.type: an endpoint picker takes no request",
		"picker: {}":                            "spec.picker: is only for",
		"components: [{name: pick, type: epp}]": "add the component that does",
		"components: [{name: web}, {name: a, type: epp}, {name: b, type: epp}]": "components[2].type: is a second endpoint picker",
		"route: {component: pick}, " + picker(""):                               "spec.route.component: names the endpoint picker",
		"rollout: {canary: {percent: 5}}, " + picker(""):                        "spec.rollout.canary: cannot share",
		"multiModel: {protocol: v2}, " + picker(""):                             "as the component pick inherits it",
		picker("nodes: 2"):                                               "components[1].nodes: must be 1",
		picker("route: {}"):                                              "components[1].route: cannot lead",
		picker("port: 80"):                                               "take out port",
		picker("picker: {component: wob}"):                               `nearest name is "web"`,
		picker("picker: {component: pick}"):                              "must name another component",
		picker("picker: {config: text}"):                                 "components[1].picker.config: must be a mapping",
		picker("picker: {config: {kind: Pod}}"):                          "must be EndpointPickerConfig",
		picker("picker: {config: {kind: [a]}}"):                          "must be EndpointPickerConfig",
		picker("picker: {configMap: {name: c}}"):                         "configMap.key: must be a key",
		picker("picker: {config: {a: b}, configMap: {name: c, key: k}}"): "keep one of them",
	} {
		if err := parseSpec("image: app, " + fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", fields, err, want)
		}
	}
}

func TestAPickersConfigSurvivesDecodingAndStorage(t *testing.T) {
	docs, err := spec.Parse([]byte(strings.TrimSpace(head)+` {image: app, components: [{name: pick, type: epp,
  picker: {config: {plugins: [{type: mine, parameters: {size: 31250000, share: 0.5, exact: true, version: "1.10"}}]}}}, {name: web}]}`), spec.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var stored spec.ServiceSpec
	if data, err := json.Marshal(docs[0].Spec); err != nil || json.Unmarshal(data, &stored) != nil {
		t.Fatalf("it is stored as %s (error: %v)", data, err)
	}
	const want = `{"apiVersion":"inference.networking.x-k8s.io/v1alpha1","kind":"EndpointPickerConfig",` +
		`"plugins":[{"parameters":{"exact":true,"share":0.5,"size":31250000,"version":"1.10"},"type":"mine"}]}`
	if file, err := stored.Components[0].Picker.File(); err != nil || string(file) != want {
		t.Errorf("the file is %s (error: %v)", file, err)
	}
	if picker, picked := stored.PickerComponents(); picker != "pick" || picked != "web" {
		t.Errorf("%q picks among %q", picker, picked)
	}
}

package spec_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/pkg/spec"
)

const source = `model: {uri: "https://example.com/m"}`

func parseAttached(fields string) (spec.Document, error) {
	docs, err := spec.ParseDocuments([]byte("{apiVersion: slipway.dev/v1, kind: AttachedModel, metadata: {name: petals}, spec: {"+fields+"}}"), spec.Options{})
	if err != nil {
		return spec.Document{}, err
	}
	return docs[0], nil
}

func TestInvalidAttachedModels(t *testing.T) {
	const valid = "service: zoo, " + source
	for fields, want := range map[string]string{
		source:                                                   "spec.service:",
		"service: a/b, " + source:                                "spec.service:",
		"service: zoo":                                           "spec.model",
		"service: zoo, models: []":                               `the nearest known name is "model"`,
		"service: zoo, model: {uri: ./m}":                        "spec.model.uri:",
		valid + ", image: app":                                   "spec.image: unknown field",
		valid + ", components: [a, a]":                           "spec.components[1]: duplicate",
		valid + ", components: ['a,b']":                          "spec.components[0]:",
		valid + ", memory: -1":                                   "spec.memory: must be from 0",
		valid + ", memory: 2Pi":                                  "spec.memory: must be from 0",
		valid + ", memory: 256m":                                 "m means thousandths",
		valid + ", memory: 1 GB":                                 "spec.memory:",
		valid + ", servedName: ../up":                            "spec.servedName:",
		valid + ", servedName: a/../b":                           "spec.servedName:",
		valid + ", servedName: /a":                               "spec.servedName:",
		valid + ", servedName: 'a b'":                            "spec.servedName:",
		"service: zoo, model: {uri: 's3://b/m', mountPath: /m}":  "spec.model.mountPath: cannot be chosen",
		"service: zoo, model: {uri: 's3://b/m', delivery: bake}": "would restart the host",
		"service: zoo, model: {uri: 's3://b/m', external: key}":  "has uri and external",
	} {
		if _, err := parseAttached(fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", fields, err, want)
		}
	}
}

func TestAnAttachedModelKeepsWhatWasSent(t *testing.T) {
	doc, err := parseAttached("service: zoo, memory: 1.5Gi, " + source)
	if err != nil {
		t.Fatal(err)
	}
	if s := doc.Attached.WithDefaults(); s.ServedName != "petals" || s.Model.Name != "petals" || s.Memory.Value() != 3<<29 {
		t.Errorf("with its defaults it is %+v", s)
	}
	data, err := json.Marshal(doc)
	if err != nil || strings.Count(string(data), "petals") != 1 || strings.Contains(string(data), `""`) {
		t.Errorf("it is written as %s (error: %v)", data, err)
	}
	var again spec.Document
	if err := json.Unmarshal(data, &again); err != nil || again.Service != nil || !reflect.DeepEqual(again.Attached.Spec.Model, doc.Attached.Spec.Model) {
		t.Errorf("it is read back as %+v (error: %v)", again, err)
	}
	if _, err := spec.Parse(data, spec.Options{}); err == nil {
		t.Error("it passed for a service")
	}
}

func TestPatchingAnAttachedModel(t *testing.T) {
	base, err := parseAttached("service: zoo, memory: 1Gi, model: {external: run-7, include: ['*.json']}")
	if err != nil {
		t.Fatal(err)
	}
	apply := func(text string) (spec.Document, error) {
		options := spec.Options{Kind: spec.KindAttachedModel}
		patch, err := spec.ParsePatch([]byte(text), options)
		if err != nil {
			return spec.Document{}, err
		}
		return patch.Apply(base, options)
	}
	got, err := apply("spec: {memory: null, " + source + "}")
	if err != nil {
		t.Fatal(err)
	}
	if s := got.Attached.Spec; s.Memory != nil || s.Model.URI == "" || s.Model.External != "" || len(s.Model.Include) != 1 || base.Attached.Spec.Model.URI != "" {
		t.Errorf("the patch made %+v of %+v", s, base.Attached.Spec)
	}
	for _, text := range []string{"spec: {image: app}", "kind: ModelService", "spec: {service: null}"} {
		if _, err := apply(text); err == nil {
			t.Errorf("%s was taken", text)
		}
	}
}

func TestInvalidHosts(t *testing.T) {
	const limit = ", resources: {limits: {memory: 1Gi}}"
	for fields, want := range map[string]string{
		"{}":                       ".protocol: is missing",
		"{protocol: v2}, nodes: 2": "several nodes",
		"{protocol: v2}, components: [{name: a}, {name: b, multiModel: {protocol: vllm-lora}}]": "components[1].multiModel.protocol: differs",
		"{protocol: v3}":                            ".protocol: must be v2",
		"{protocol: v2}, protocol: grpc":            "speaks HTTP",
		"{protocol: v2, memory: 2Gi}" + limit:       "is more than resources.limits.memory",
		"{protocol: v2, reserve: 1Gi}" + limit:      "leaves no room",
		"{protocol: v2, reserve: 1Mi}":              "leaves no room",
		"{protocol: v2, memory: 1Mi, reserve: 1Mi}": "keep one of them",
		"{protocol: v2, concurrency: 65}":           ".concurrency: must be from 1 to 64",
		"{protocol: v2, loadTimeout: 10ms}":         ".loadTimeout: must be at least 1s",
	} {
		if err := parseSpec("image: app, multiModel: " + fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", fields, err, want)
		}
	}
}

func TestAHostsMemoryForModels(t *testing.T) {
	const limit, unbounded = ", resources: {limits: {memory: 1000}}", -1
	for fields, want := range map[string]int64{
		"{protocol: v2}":                       unbounded,
		"{protocol: v2}" + limit:               800,
		"{protocol: v2, reserve: 100}" + limit: 900,
		"{protocol: v2, memory: 300}" + limit:  300,
		"{protocol: v2, memory: 0}":            0,
	} {
		docs, err := spec.Parse([]byte("{apiVersion: slipway.dev/v1, kind: ModelService, metadata: {name: zoo}, spec: {image: app, multiModel: "+fields+"}}"), spec.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got, bounded := docs[0].Spec.ModelMemory(); bounded != (want != unbounded) || bounded && got != want {
			t.Errorf("%s has %d (bounded: %t), want %d", fields, got, bounded, want)
		}
	}
}

package main

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/slipway-ml/slipway/pkg/events"
)

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestSchemasAreCurrent(t *testing.T) {
	t.Chdir("../..")
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, _ := os.ReadFile(name); !bytes.Equal(got, want) {
			t.Errorf("%s is stale: run `go run ./internal/schemagen`", name)
		}
	}
	err = fs.WalkDir(os.DirFS(outDir), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".json") && files[filepath.Join(outDir, name)] == nil {
			t.Errorf("%s is no longer generated: remove it", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func compile(t *testing.T, file string) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join("../..", outDir, file))
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestEveryEventHasASchema(t *testing.T) {
	names := regexp.MustCompile(`Name = "(.+)"`).FindAllSubmatch(readFile(t, "../../pkg/events/names.go"), -1)
	if len(names) == 0 {
		t.Fatal("found no event names")
	}
	for _, name := range names {
		compile(t, eventFile(events.Name(name[1])))
	}
}

func TestSamples(t *testing.T) {
	example := string(readFile(t, "../../examples/iris/service.yaml"))
	const attached = "{apiVersion: slipway.dev/v1, kind: AttachedModel, metadata: {name: a}, spec: {service: zoo, memory: 1Gi, model: {uri: ./a}}}"
	asJSON := func(v any) string {
		data, err := json.Marshal(v)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	for _, tt := range []struct {
		event events.Name
		data  string
		fault string // part of the error; empty if the data is valid
	}{
		{events.RequestCreated, example, ""},
		{events.RequestCreated, example + "  env: [{name: A, value: 1}, {name: B, valueFrom: {secretKeyRef: {name: s, key: k}}}]\n" +
			"  resources: {limits: {cpu: 1, memory: 1Gi}}\n  rollout: {timeout: 1h30m}\n  route: {}\nx-shared: {}\n", ""},
		{events.RequestCreated, example + "  prot: 80\n", "prot"},
		{events.RequestCreated, example + "  port: 0\n", "/spec/port"},
		{events.RequestCreated, example + "  image: app\n", "oneOf"},
		{events.RequestPatched, `{spec: {route: null, port: null, models: [{name: a, uri: "https://example.com/a", delivery: null}, {name: b, $patch: delete}]}}`, ""},
		{events.RequestPatched, `{spec: {models: [{uri: "https://example.com/a"}]}}`, "name"},
		{events.RequestCreated, example + "  multiModel: {protocol: v3}\n", "/spec/multiModel/protocol"},
		{events.RequestCreated, attached, ""},
		{events.RequestCreated, strings.Replace(attached, "service: zoo, ", "", 1), "service"},
		{events.RequestCreated, strings.Replace(attached, "./a", "./a, delivery: bake", 1), "/spec/model/delivery"},
		{events.RequestPatched, `{kind: AttachedModel, spec: {memory: null, model: {uri: "https://example.com/a", sha256: null}}}`, ""},
		{events.RequestPatched, `{spec: {model: {url: "https://example.com/a"}}}`, "url"},
		{events.RequestDeleted, `{}`, ""},
		{events.RequestDeleted, `{cascade: "no"}`, "/cascade"},
		{events.RequestReplayed, asJSON(events.ReplayOptions{Stage: events.StageSeed}), ""},
		{events.RequestRolledBack, `{to: two}`, "/to"},
		{events.RequestPlanned, asJSON(events.Planned{Revision: 1, Digest: "sha256:00"}), ""},
		{events.RequestRejected, asJSON(events.Dropped{Reason: "InvalidDocument", Message: "no"}), ""},
		{events.ImageBuilt, asJSON(events.Built{Revision: 1, Image: "app"}), ""},
		{events.ImageBuilt, `{key: abc, image: app, addedLater: 1}`, ""},
		{events.ImageBuilt, `{image: app}`, "key"},
		{events.ModelsSeeded, asJSON(events.Seeded{Revision: 1}), ""},
		{events.ModelsSeeded, asJSON(events.Seeded{Revision: 1, Models: []events.Model{{Name: "w", Verified: "added-later"}}}), ""},
		{events.ModelsSeeded, `{key: abc, models: [{name: w, uri: "https://example.com/w"}]}`, ""},
		{events.ModelsSeeded, `{key: abc, models: [{name: w}]}`, "uri"},
		{events.StageFailed, asJSON(events.Failed{Revision: 1, Stage: events.StageSeed, Reason: "ChecksumMismatch", Attempts: 3}), ""},
		{events.StageFailed, `{revision: 1}`, "reason"},
		{events.ServiceReady, asJSON(events.Served{Revision: 1, URL: "http://example.com"}), ""},
		{events.ServiceRemoved, asJSON(events.Served{}), ""},
		{events.ServiceDegraded, asJSON(events.Health{Revision: 1, Reason: "CrashLoop"}), ""},
	} {
		var value any
		if err := yaml.Unmarshal([]byte(tt.data), &value); err != nil {
			t.Fatal(err)
		}
		err := compile(t, eventFile(tt.event)).Validate(value)
		if (err == nil) != (tt.fault == "") || (err != nil && !strings.Contains(err.Error(), tt.fault)) {
			t.Errorf("%s %s: got %v, want fault %q", tt.event, tt.data, err, tt.fault)
		}
	}
}

package bento_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-ml/slipway/internal/bento"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/internal/upload"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const head = "name: svc\nversion: v1\n"

var commit = strings.Repeat("c", 40)

// files has texts by path. One that starts with -> is a link.
type files = map[string]string

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func tree(t *testing.T, all files) snapshot.Tree {
	dir := t.TempDir()
	for name, text := range all {
		file := filepath.Join(dir, name)
		must(0, os.MkdirAll(filepath.Dir(file), 0o755))
		if target, ok := strings.CutPrefix(text, "->"); ok {
			must(0, os.Symlink(target, file))
		} else {
			must(0, os.WriteFile(file, []byte(text), 0o755))
		}
	}
	return snapshot.OfBundle(must(upload.Rules{Whole: true}.Scan(dir, dir, config.Limits{})))
}

func read(t *testing.T, all files) bento.Bento {
	t.Helper()
	b, err := bento.Read(t.Context(), tree(t, all), "svc:latest")
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func contents(t *testing.T, tree snapshot.Tree) files {
	all := files{}
	for _, f := range tree.Listing.Files {
		all[f.Path] = string(must(tree.ReadFile(t.Context(), f.Path)))
	}
	return all
}

func want(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func hubEntry(id, revision, more string) string {
	return fmt.Sprintf("- {tag: 'x:0', registry: huggingface, metadata: {model_id: %s, revision: %s, %s}}\n", id, revision, more)
}

func TestEveryFormOfTheManifest(t *testing.T) {
	b := read(t, files{"bento.yaml": `
name: SVC
version: 0123456789012345
future: {key: [1]}
models:
- Old:V1
- {tag: "shared:v2", metadata: {include: {not: a list}}, creation_time: 2026-01-01 00:00:00+00:00}
entry_service: Front
services:
- {name: Back, models: [{tag: "shared:v2"}, {tag: "own:v3", registry: bentoml}], config: {http: {port: 1}}}
- {name: Front, models: null, dependencies: [Back, {service: Back}], config: {http: {port: 8000}, endpoints: {readyz: ready}}}
envs: [{name: TOKEN, stage: build}, {name: A, value: 1}]
`, bento.Dockerfile: "# RUN --mount=type=secret,id=no\nRUN --mount=type=cache,id=c --mount=id=PIP,type=secret true\n"})
	want(t, []any{b.Pins.Tag, b.Pins.Port, b.Pins.ReadyPath, b.BuildSecrets}, []any{"svc:0123456789012345", int32(8000), "/ready", []string{"PIP", "TOKEN"}})
	var models []spec.Model
	for _, tag := range []string{"old:v1", "shared:v2", "own:v3"} {
		name, version, _ := strings.Cut(tag, ":")
		models = append(models, spec.Model{Name: name, URI: "yatai://models/" + tag, Unpack: true, MountPath: bento.Home + "/models/" + name + "/" + version})
		want(t, contents(t, b.Code)["models/"+name+"/latest"], version)
	}
	want(t, b.Pins.Models, models)
	bare := read(t, files{"bento.yaml": head}).Pins
	want(t, []any{bare.Port, bare.ReadyPath, len(bare.Models)}, []any{int32(3000), "/readyz", 0})
}

func TestWhatIsRefused(t *testing.T) {
	for words, all := range map[string]files{
		"bentoml build":           {"bentofile.yaml": ""},
		"has svc/v1/bento.yaml":   {"svc/v1/bento.yaml": head, "svc/latest": "v1"},
		"holds the Bento svc:v2":  {"bento.yaml": "name: svc\nversion: v2"},
		"build.bento is Svc:V1":   {"bento.yaml": "name: other\nversion: v1"},
		"make no tag":             {"bento.yaml": ""},
		"line 3: a map is not":    {"bento.yaml": head + "models: {a: b}"},
		`"../x:1" is not NAME`:    {"bento.yaml": head + "models: ['../x:1']"},
		"none of its services":    {"bento.yaml": head + "entry_service: a\nservices: [{name: A}, {name: B}]"},
		"no port":                 {"bento.yaml": head + "services: [{config: {http: {port: 70000}}}]"},
		"registry \"mlflow\"":     {"bento.yaml": head + "models: [{tag: 'a:1', registry: mlflow}]"},
		"a commit as its":         {"bento.yaml": head + "models:\n" + hubEntry("a/b", "main", "")},
		"lacks a model_id":        {"bento.yaml": head + "models: [{tag: 'a:1', registry: huggingface}]"},
		"belong in a Secret":      {"bento.yaml": head + "models:\n" + hubEntry("a/b", commit, "endpoint: 'https://u:p@hub'")},
		"models/m/1/out in":       {"bento.yaml": head, "models/m/1/out": "->../../../../x"},
		"models/m/1/abs in":       {"bento.yaml": head, "models/m/1/abs": "->/etc/passwd"},
		"in a circle":             {"bento.yaml": head, "models/m/1/a": "->.", "models/m/1/b": "->."},
		"models in the Bento is ": {"bento.yaml": head, "models": "->elsewhere"},
	} {
		_, err := bento.Read(t.Context(), tree(t, all), "Svc:V1")
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidBuild, words)
	}
}

func TestModelsInsideAreSplitOff(t *testing.T) {
	const entry = "hf-models/models--org--big/"
	all := files{
		"bento.yaml": head + "models:\n- m:v1\n- m:v2\n" + hubEntry("org/big", commit, ""), "src/s.py": "code", "src/vocab/a": "a",
		"models/m/v1/w": "one", "models/m/v1/vocab": "->../../../src/vocab", "models/m/v2/w": "->../v1/w", "models/m/latest": "v1\n",
		"models/unlisted/v9/w": "nine", "hf-models/.locks/x": "",
		entry + "blobs/b": "big", entry + "snapshots/" + commit + "/w": "->../../blobs/b",
	}
	b := read(t, all)
	var inside []files
	for i, tree := range b.Inside {
		inside = append(inside, contents(t, tree))
		want(t, b.Pins.Models[i].URI, tree.URI())
	}
	want(t, inside, []files{{"w": "one", "vocab/a": "a"}, {"w": "one"}, {"snapshots/" + commit + "/w": "big"}, {"w": "nine"}})
	want(t, b.Pins.Models[2], spec.Model{Name: "org-big", URI: b.Inside[2].URI(), MountPath: bento.Home + "/hf-models/models--org--big"})
	code := contents(t, b.Code.Select(func(f source.File) bool { return strings.Contains(f.Path, "models") }))
	want(t, code, files{"models/m/latest": "v1", "models/unlisted/latest": "v9"})

	all["models/unlisted/v9/w"] = "retrained"
	retrained := read(t, all)
	want(t, retrained.Code.URI(), b.Code.URI())
	all["src/s.py"] = "edited"
	want(t, read(t, all).Inside[3].URI(), retrained.Inside[3].URI())
}

func TestNamesAreDistinctLabelsThatOutlastAVersion(t *testing.T) {
	long := strings.Repeat("n", 63)
	names := func(version string) (names []string) {
		manifest := strings.ReplaceAll("models:\n- iris_clf:V\n- a_b:V\n- a-b:V\n- {tag: 'two:V', alias: Old_One}\n- two:V2\n- two:V3\n- "+long+":V\n", "V", version)
		for _, m := range read(t, files{"bento.yaml": head + manifest + hubEntry("o/"+long, strings.Repeat(version, 40), "")}).Pins.Models {
			if names = append(names, m.Name); len(validation.IsDNS1123Label(m.Name)) > 0 || slices.Index(names, m.Name) != len(names)-1 {
				t.Errorf("%q is taken, or no label", m.Name)
			}
		}
		return names
	}
	first := names("a")
	want(t, names("b"), first)
	want(t, slices.Concat(first[:1], first[2:7]), []string{"iris-clf", "a-b", "two-old-one", "two", "two-2", long})
}

func TestHubModels(t *testing.T) {
	other := strings.Repeat("d", 40)
	b := read(t, files{"bento.yaml": head + "models:\n" +
		hubEntry("Org/A", commit, "endpoint: 'https://huggingface.co/', include: [a], exclude: [x, y]") + hubEntry("org/a", commit, "include: b, exclude: [y]") +
		hubEntry("gpt2", commit, "endpoint: 'https://mirror.example', include: null") + hubEntry("gpt2", other, "")})
	const cache = bento.Home + "/hf-models/models--"
	want(t, b.Pins.Models, []spec.Model{
		{Name: "org-a", URI: "hf://org/a@" + commit, Include: []string{"/a", "/b"}, Exclude: []string{"/y"}, Layout: spec.LayoutHubCacheEntry, MountPath: cache + "org--a"},
		{Name: "gpt2", URI: "hf://gpt2@" + commit + "@https://mirror.example", MountPath: cache + "gpt2/snapshots/" + commit},
		{Name: "gpt2-2", URI: "hf://gpt2@" + other, MountPath: cache + "gpt2/snapshots/" + other},
	})
}

// The expected paths are those that Python's fnmatch keeps.
func TestGlobsMeanWhatTheyDoOnTheHub(t *testing.T) {
	var listing source.Listing
	for _, name := range strings.Fields("config.json model-1.bin models/x.bin onnx/a/b.onnx onnx/config.json ^ [ {a}") {
		listing.Files = append(listing.Files, source.File{Path: name})
	}
	for glob, kept := range (files{
		"config.json": "config.json", "*.json": "config.json onnx/config.json", "**/*.json": "onnx/config.json", "onnx/": "onnx/a/b.onnx onnx/config.json",
		"onnx/*.onnx": "onnx/a/b.onnx", "model*.bin": "model-1.bin models/x.bin", "model-[!2].b?n": "model-1.bin", "*nx*": "onnx/a/b.onnx onnx/config.json",
		"[^a]": "^", "[": "[", "{a}": "{a}",
	}) {
		m := read(t, files{"bento.yaml": head + "models:\n" + hubEntry("a", commit, "include: ['"+glob+"']")}).Pins.Models[0]
		filtered, err := listing.Filter(m.Include, nil)
		var got []string
		for _, f := range filtered.Files {
			got = append(got, f.Path)
		}
		if strings.Join(got, " ") != kept {
			t.Errorf("%s, as %s, keeps %s (error: %v)", glob, m.Include, got, err)
		}
	}
}

func TestOnHost(t *testing.T) {
	const dir = "env/python/"
	for _, c := range []struct {
		manifest           string
		python             files
		version, installed string
	}{
		{"image: {python_version: 3.10}", files{"requirements.txt": "numpy\nBentoML[io]>=1.2\n"}, "3.10", "numpy\nBentoML[io]>=1.2\n"},
		{"bentoml_version: 1.0.22\ndocker: {python_version: null}", files{"version.txt": "3.9.16", "requirements.txt": "x", "requirements.lock.txt": "bentoml-extra\n# bentoml\n", "wheels/a-1.whl": ""},
			"3.9", "-r requirements.lock.txt\n./env/python/wheels/a-1.whl\nbentoml==1.0.22\n"},
		{"bentoml_version: 1.1.0.post3+gabc", files{"wheels/bentoml-1.1.whl": ""}, "", "./env/python/wheels/bentoml-1.1.whl\n"},
		{"bentoml_version: 1.1.0.post3+gabc", nil, "", "bentoml\n"},
	} {
		all := files{"bento.yaml": head + "envs: [{name: A, value: 1}, {name: UNSET}, {name: B, value: b, stage: build}]\n" + c.manifest}
		for name, text := range maps.All(c.python) {
			all[dir+name] = text
		}
		code := read(t, all).Code
		p, _, env, err := bento.OnHost(t.Context(), code)
		want(t, []any{p.Version, contents(t, code)[p.Requirements], env[3:], err}, []any{c.version, c.installed, []string{"A=1"}, nil})
	}
}

package importer_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/slipway-ml/slipway/internal/importer"
	"github.com/slipway-ml/slipway/internal/importer/manifest"
	"github.com/slipway-ml/slipway/internal/importer/proof"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func files(text string) []manifest.File {
	return []manifest.File{{Name: "in.yaml", Data: []byte(text)}}
}

func run(text string) manifest.Result { return importer.Import(files(text), "") }

// service is an InferenceService. Further lines with four spaces before them are its predictor's.
func service(name string) string {
	return "apiVersion: serving.kserve.io/v1beta1\nkind: InferenceService\nmetadata: {name: " + name + "}\nspec:\n  predictor:\n    triton: {storageUri: \"s3://b/m\"}\n"
}

func outcomes(r manifest.Result) string {
	var all []string
	for _, o := range r.Objects {
		all = append(all, fmt.Sprintf("%d:%s", o.Line, o.Outcome))
	}
	return strings.Join(all, " ")
}

func names(r manifest.Result) string {
	var all []string
	for _, doc := range r.Documents {
		all = append(all, doc.Metadata().Namespace+"/"+doc.Metadata().Name)
	}
	return strings.Join(all, " ")
}

func lost(o manifest.Report) (all []string) {
	for _, e := range o.Lost {
		all = append(all, e.Path+"="+string(e.Value))
	}
	return all
}

func TestWhatKubectlPrintsLosesNothing(t *testing.T) {
	r := proof.Import(t, string(must(os.ReadFile("testdata/cluster.yaml"))))
	if outcomes(r) != "6:imported 16:imported 46:skipped" || names(r) != "team-a/zoo team-a/petals" {
		t.Errorf("got %s, as %s", outcomes(r), names(r))
	}
	for _, o := range r.Objects {
		if len(o.Lost) > 0 {
			t.Errorf("%s has lost %s", o.Source, lost(o))
		}
	}
}

func TestEachSpellingGivesTheSameDocuments(t *testing.T) {
	plain := service("a") + "---\n" + service("b")
	item := func(name, head string) string {
		return `{` + head + `"metadata": {"name": "` + name + `"}, "spec": {"predictor": {"triton": {"storageUri": "s3:\/\/b\/m"}}}}`
	}
	const head = `"apiVersion": "serving.kserve.io/v1beta1", "kind": "InferenceService", `
	a, b, want := item("a", head), item("b", head), string(must(manifest.YAML(run(plain))))
	for name, text := range map[string]string{
		"CRLF":              strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":            must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)),
		"a mark in each":    "\ufeff" + service("a") + "\ufeff---\n" + service("b"),
		"empty documents":   "%YAML 1.2\n---\n# nothing\n--- # more\n" + plain + "...\n---\n",
		"a stream of JSON":  a + "\n" + b,
		"an array":          "[" + a + ",\n\t" + b + "]",
		"a List":            `{"apiVersion": "v1", "kind": "List", "items": [` + a + "," + b + "]}",
		"a List with types": `{"apiVersion": "serving.kserve.io/v1beta1", "kind": "InferenceServiceList", "items": [` + item("a", "") + "," + item("b", "") + "]}",
		"anchors":           "kind: List\nitems:\n- &a " + strings.ReplaceAll(a, `\/`, "/") + "\n- {<<: *a, metadata: {name: b}}\n",
		"all twice":         plain + "---\n" + plain,
	} {
		if r := run(text); string(must(manifest.YAML(r))) != want || len(r.Documents) != 2 || r.Count(manifest.Unreadable) > 0 {
			t.Errorf("%s gives %+v", name, r.Objects)
		}
	}
}

func TestABadDocumentTakesNoOtherWithIt(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	for bad, want := range map[string]string{
		"a: [\n":                     "near line 8",
		"name: {{ .Values.name }}\n": "helm template",
		"a:\n\tb: c\n":               "not tabs",
		"a:\u00a0b\nc: d\n":          "no-break spaces",
		"a: caf\xe9\n":               "UTF-8",
		"a: &a [*a]\n":               "nest",
		bomb:                         "aliases expand",
	} {
		r := run(service("a") + "---\n" + bad + "---\n" + service("b"))
		if o := r.Objects[1]; names(r) != "/a /b" || o.Outcome != manifest.Unreadable || o.Line != 8 || !strings.Contains(o.Reason, want) {
			t.Errorf("%q gives %s, and %+v", bad, names(r), o)
		}
	}
}

func TestWhatDoesNotFitIsReportedAndTheRestIsTaken(t *testing.T) {
	r := run(service("a") + `    minReplicas: 5
    minReplicas: 2
    maxReplicas: many
    tomorrow: {speed: 1.10, flags: [a, b], deep: [{on: yes}]}
    tolerations: [{key: gpu, operator: Exists, shade: blue}]
`)
	want := []string{
		`spec.predictor.minReplicas=5`, `spec.predictor.maxReplicas="many"`, `spec.predictor.tomorrow.speed=1.10`, `spec.predictor.tomorrow.flags=["a","b"]`,
		`spec.predictor.tomorrow.deep[0].on="yes"`, `spec.predictor.tolerations[0].shade="blue"`,
	}
	if got := lost(r.Objects[0]); !slices.Equal(got, want) {
		t.Fatalf("lost %q, want %q", got, want)
	}
	if s := r.Documents[0].Service.Spec; *s.Replicas != 2 || s.Tolerations[0].Key != "gpu" || r.Objects[0].Lost[1].Line != 9 {
		t.Errorf("got %+v, and %+v", s, r.Objects[0].Lost)
	}
}

func TestNoTwoDocumentsShareAName(t *testing.T) {
	input := []string{service("a.b"), service("a-b"), service("a-b") + "    minReplicas: 2\n", service("a-b, namespace: other")}
	r := importer.Import(files(strings.Join(input, "---\n")), "team")
	if got := names(r); got != "team/a-b-2 team/a-b team/a-b-3 other/a-b" {
		t.Errorf("got %s", got)
	}
	for i, renamed := range []int{1, 0, 1, 0} {
		if got := lost(r.Objects[i]); len(got) != renamed {
			t.Errorf("object %d has lost %q", i, got)
		}
	}
}

func TestANameThatIsMadeUpIsNoted(t *testing.T) {
	if r := run(service("")); names(r) != "/inferenceservice" || !strings.Contains(strings.Join(r.Objects[0].Notes, ""), "no metadata.name") {
		t.Errorf("got %s, and %+v", names(r), r.Objects)
	}
}

func TestTheReportHoldsNoSecret(t *testing.T) {
	const secret = "hunter2"
	for _, fields := range []string{
		`later: {password: hunter2}`,
		`later: {secret_access_key: hunter2}`,
		`later: {env: [{name: HF_TOKEN, value: hunter2}]}`,
		`later: {args: [--api-key, hunter2, --hf-token=hunter2, "run --password hunter2"]}`,
		`later: {headers: ["Authorization: Bearer hunter2"]}`,
		`later: {config: '{"accessKey": "hunter2"}'}`,
		`later: {kind: Secret, stringData: {anything: hunter2}}`,
		`logger: {url: "https://me:hunter2@h.example/?X-Amz-Signature=hunter2"}`,
		`storageUris: [{uri: "https://me:hunter2@h.example/m", mountPath: /m}]`,
		`annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}`,
		`later: *hunter2`,
		`later: {password: [hunter2]}`,
		`later: {headers: ["Authorization: Token hunter2"]}`,
		`later: '[{"name":"HF_TOKEN","value":"a\"hunter2"}]'`,
		`later: "- name: HF_TOKEN\n  value: hunter2\n"`,
		`later: {kapp.k14s.io/original: hunter2}`,
	} {
		o := run(service("a") + "    " + fields + "\n").Objects[0]
		if report := string(must(json.Marshal(o))); strings.Contains(report, secret) || len(o.Lost)+len(o.Notes)+len(o.Reason) == 0 {
			t.Errorf("%s gives %s", fields, report)
		}
	}
	o := run(service("a") + "    later: {secretName: keys, maxTokens: 7, imagePullSecret: pull}\n").Objects[0]
	if got := strings.Join(lost(o), " "); strings.Contains(got, "REDACTED") || len(o.Lost) != 3 {
		t.Errorf("these are no secrets: %s", got)
	}
}

func TestWhatTiesAnObjectToItsToolStaysBehind(t *testing.T) {
	r := proof.Import(t, service(`a, labels: {team: a, app.kubernetes.io/instance: old}, annotations: {argocd.argoproj.io/tracking-id: old, kapp.k14s.io/original: old}`))
	if text := string(must(manifest.YAML(r))); strings.Contains(text, "old") || !strings.Contains(text, "team: a") || len(r.Objects[0].Lost) > 0 {
		t.Errorf("got %s, and lost %s", text, lost(r.Objects[0]))
	}
}

func TestADocumentThatItsPresetWouldRefuseIsRefused(t *testing.T) {
	for predictor, refused := range map[string]bool{`tensorflow: {}`: true, `tensorflow: {storageUri: "s3://b/m"}`: false, `triton: {}`: false} {
		o := run(strings.Replace(service("a"), `triton: {storageUri: "s3://b/m"}`, predictor, 1)).Objects[0]
		if strings.Contains(o.Reason, "has no model to serve") != refused {
			t.Errorf("%s is %s: %q", predictor, o.Outcome, o.Reason)
		}
		if len(o.NoEffect) > 0 {
			t.Errorf("%s chooses the server, but %s is said to have no effect", predictor, o.NoEffect[0].Path)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	args := []string{"yes", "No", "1.10", "010", "1e3", "12:30", "null", "~", "", " a", "a: b # c", "a\nb\n", "\n\ta", "---", "<<", "=", "\x1b[31m", "\u2028", "2026-01-01", "😀"}
	r := run(strings.Replace(service("a"), "triton: {", "triton: {args: "+string(must(json.Marshal(args)))+", ", 1))
	if got := must(spec.ParseDocuments(must(manifest.YAML(r)), spec.Options{}))[0].Service.Spec.Args; !slices.Equal(got, args) {
		t.Errorf("got %q", got)
	}
}

func TestABlockIsAComment(t *testing.T) {
	r := run(service("a"))
	r.Blocks = []manifest.Block{{From: manifest.Source{Kind: "Route", Name: "r\nkind: x"}, Into: "b", Spec: spec.ServiceSpec{Route: &spec.Route{Host: "b.example"}}}}
	text := must(manifest.YAML(r))
	if docs, err := spec.ParseDocuments(text, spec.Options{}); err != nil || len(docs) != 1 || !strings.HasSuffix(string(text), "# spec:\n#   route:\n#     host: b.example\n") {
		t.Errorf("got %v of:\n%s", err, text)
	}
}

const everySample = "[A-Z]*/*.yaml"

func TestTheSamplesOfAllSystemsImportTogether(t *testing.T) {
	r := importer.Import(proof.Samples(t, everySample), "")
	if checkSound(t, r); len(r.Documents) == 0 || r.Count(manifest.Unreadable) > 0 {
		t.Errorf("got %s", outcomes(r))
	}
}

func FuzzImport(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/cluster.yaml")))
	for _, seed := range []string{
		service("a") + "    workerSpec: {tensorParallelSize: 0}\n    maxReplicas: 3\n    timeout: 9\n  transformer: {containers: [{image: t, ports: [{name: h2c}]}]}\n",
		strings.Replace(service("A_"), "triton: {", "workerSpec: {}\n    huggingface: {args: [--model_id, a/b, -x], ", 1),
		`[{"kind": "List", "items": [{"apiVersion": "serving.kserve.io/v1", "kind": "TrainedModel", "spec": null}, 1]}]`,
		"a: &a {<<: [*a]}\n--- |\n x\n...\n? [a]\n",
	} {
		f.Add([]byte(seed))
	}
	if proof.HasSamples() {
		for _, sample := range proof.Samples(f, everySample) {
			f.Add(sample.Data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) { checkSound(t, run(string(data))) })
}

// checkSound wants what holds for any input: a report that has its reasons, and documents that read back as they are.
func checkSound(t *testing.T, r manifest.Result) {
	t.Helper()
	for _, o := range r.Objects {
		if _, err := json.Marshal(o); err != nil || (o.Reason == "") == (len(o.Into) == 0) {
			t.Errorf("the report is %+v (%v)", o, err)
		}
	}
	text := must(manifest.YAML(r))
	if len(r.Documents) == 0 {
		return
	}
	docs, err := spec.ParseDocuments(text, spec.Options{})
	if want := must(spec.ParseDocuments(must(json.Marshal(r.Documents)), spec.Options{})); err != nil || !slices.Equal(must(json.Marshal(docs)), must(json.Marshal(want))) {
		t.Errorf("these documents do not read back (%v):\n%s", err, text)
	}
}

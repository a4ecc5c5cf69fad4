package spec_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/slipway-ml/slipway/pkg/spec"
)

// head is four lines, so what a test adds under spec starts on line 5.
const head = "apiVersion: slipway.dev/v1\nkind: ModelService\nmetadata: {name: iris}\nspec:\n"

const plain = head + `  image: example.com/app:1
  env:
    - {name: GREETING, value: "héllo 😀"}
  replicas: 2
  resources: {limits: {cpu: 500m, memory: 1Gi}}
  models:
    - {name: a, uri: "https://example.com/a", unpack: true}
    - {name: b, uri: "https://example.com/b", unpack: true}
  rollout: {timeout: 90s}
  podTemplate:
    spec:
      nodeSelector: {gpu: "true", zone: "1"}
      volumes: [{name: v, secret: {secretName: s, defaultMode: 420}}]
`

const canonical = `{"apiVersion":"slipway.dev/v1","kind":"ModelService","metadata":{"name":"iris","namespace":"default"},` +
	`"spec":{"image":"example.com/app:1","env":[{"name":"GREETING","value":"héllo 😀"}],"replicas":2,` +
	`"resources":{"limits":{"cpu":"500m","memory":"1Gi"}},"models":[{"name":"a","uri":"https://example.com/a","unpack":true},` +
	`{"name":"b","uri":"https://example.com/b","unpack":true}],"rollout":{"timeout":"1m30s"},"podTemplate":{"spec":` +
	`{"nodeSelector":{"gpu":"true","zone":"1"},"volumes":[{"name":"v","secret":{"defaultMode":420,"secretName":"s"}}]}}}}`

func parseOne(t *testing.T, text string) spec.ModelService {
	t.Helper()
	docs, err := spec.Parse([]byte(text), spec.Options{})
	if err != nil || len(docs) != 1 {
		t.Fatalf("got %d documents and error: %v", len(docs), err)
	}
	return docs[0]
}

func marshal(t *testing.T, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// wantProblems checks that err has one problem for each prefix, in order.
func wantProblems(t *testing.T, err error, prefixes ...string) {
	t.Helper()
	e, ok := errors.AsType[*spec.Error](err)
	if !ok || !slices.EqualFunc(e.Problems, prefixes, func(p spec.Problem, prefix string) bool {
		return strings.HasPrefix(p.String(), prefix)
	}) {
		t.Errorf("got:\n%v\nwant:\n%s", err, strings.Join(prefixes, "\n"))
	}
}

func asUTF16(text string, bigEndian bool) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		pair := []byte{byte(unit), byte(unit >> 8)}
		if bigEndian {
			slices.Reverse(pair)
		}
		out = append(out, pair...)
	}
	return string(out)
}

func edit(text string, oldNew ...string) string { return strings.NewReplacer(oldNew...).Replace(text) }

func spellings() map[string]string {
	return map[string]string{
		"plain":           plain,
		"BOM":             "\ufeff" + plain,
		"UTF-16LE, CRLF":  asUTF16(edit(plain, "\n", "\r\n"), false),
		"UTF-16BE JSON":   asUTF16(canonical, true),
		"CR":              edit(plain, "\n", "\r"),
		"empty documents": "# top\n---\n---\nnull\n---\n" + plain + "...\n---\n# end\n",
		"comments":        edit(plain, "\n", " # note\n"),
		"JSON":            canonical,
		"JSON, tabs":      edit(canonical, ",", ",\n\t", `":`, "\":\t"),
		"JSON, escapes":   edit(canonical, "/", `\/`, "é", `\u00e9`, "😀", `\ud83d\ude00`),
		"JSON, array":     "[" + canonical + "]",
		"JSON in YAML":    "# note\n---\n" + canonical,
		"JSON, comma":     edit(canonical, "true}]", "true},]"),
		"kubectl list":    `{"apiVersion":"v1","kind":"List","metadata":{},"items":[` + canonical + `]}`,
		"anchors": "x-a: &a {unpack: true, name: loses}\nx-b: &b {unpack: false}\n" +
			edit(plain, "a\", unpack: true", "a\", <<: *a", "b\", unpack: true", "b\", <<: [*a, *b]"),
		"nulls":   edit(plain, "  replicas:", "  route:\n  args: ~\n  port: null\n  replicas:", "    spec:", "    metadata:\n    spec:"),
		"empties": edit(plain, "  replicas:", "  args: []\n  replicas:", "{name: iris}", "{name: iris, labels: {}}"),
		"scalars": edit(plain, "500m", "0.5", "1Gi", "1024Mi", "90s", "1.5m", "420", "0644", "replicas: 2", "replicas: 2.0",
			"unpack: true", "unpack: yes", `gpu: "true", zone: "1"`, "zone: 1, gpu: true"),
		"kubectl get": edit(plain, "{name: iris}", `{name: iris, uid: u, resourceVersion: "7", generation: 2, finalizers: [f],
  creationTimestamp: 2026-01-01T00:00:00Z, managedFields: [{fieldsV1: {"f:spec": {}}}],
  annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}}`) + "status: {phase: Ready}\n",
	}
}

func TestSpellingsGiveTheSameDocument(t *testing.T) {
	for name, text := range spellings() {
		t.Run(name, func(t *testing.T) {
			got := parseOne(t, text)
			if data := marshal(t, got); data != canonical {
				t.Errorf("got  %s\nwant %s", data, canonical)
			}
			if !reflect.DeepEqual(got, parseOne(t, canonical)) {
				t.Error("it marshals alike but is not deeply equal")
			}
		})
	}
}

func TestSeveralDocuments(t *testing.T) {
	one, two := edit(canonical, `,"namespace":"default"`, ""), edit(canonical, "iris", "rose", `"default"`, `"own"`)
	for _, text := range []string{
		plain + "---\n" + two, "\ufeff" + plain + "\ufeff---\n" + two, one + "\n---\n" + two,
		one + two, one + "\n\n" + two + "\n", "[" + one + ",\n" + two + "]",
	} {
		docs, err := spec.Parse([]byte(text), spec.Options{Namespace: "given"})
		var got []string
		for _, d := range docs {
			got = append(got, d.Metadata.Namespace+"/"+d.Metadata.Name)
		}
		if err != nil || !slices.Equal(got, []string{"given/iris", "own/rose"}) {
			t.Errorf("got %v, %v from\n%s", got, err, text)
		}
	}
}

func TestTextIsKeptAsWritten(t *testing.T) {
	for _, text := range []string{"1.10", "010", "1e3", "yes", "True", "0x1F", "1_000", "2026-01-31", "12345678901234567890123"} {
		m := parseOne(t, edit(head, "iris}", "iris, labels: {v: "+text+"}}")+
			fmt.Sprintf("  image: app\n  args: [%s]\n  env: [{name: V, value: %[1]s}]\n", text))
		if m.Spec.Args[0] != text || m.Spec.Env[0].Value != text || m.Metadata.Labels["v"] != text {
			t.Errorf("%s became %s", text, marshal(t, m))
		}
	}
	if got := parseOne(t, edit(canonical, `"héllo 😀"`, "1.10")).Spec.Env[0].Value; got != "1.10" {
		t.Errorf("the JSON number 1.10 became %s", got)
	}
	for _, sum := range []string{strings.Repeat("01", 32), strings.Repeat("AB", 32)} {
		m := parseOne(t, head+"  image: app\n  models: [{name: m, external: 1234e56, sha256: "+sum+"}]")
		if got := m.Spec.Models[0]; got.SHA256 != strings.ToLower(sum) || got.External != "1234e56" {
			t.Errorf("got %+v", got)
		}
	}
}

func TestUnreadableInput(t *testing.T) {
	for _, tt := range []struct{ text, want string }{
		{"", "the input holds no document"},
		{"# note\n---\n---\n", "the input holds no document"},
		{"[]", "the input holds no document"},
		{"x-only: &a 1", "the input holds no document"},
		{"hello", "line 1: a document must be a mapping"},
		{"a: 1\nb: caf\xe9", "line 2: this is not UTF-8"},
		{"apiVersion: apps/v1\nkind: Deployment\nspec: {selector: {}}", "line 2: kind: must be ModelService"},
		{head + "  image: a\n  image: b", "line 6: spec.image: duplicate key, first given on line 5"},
		{edit(canonical, `"replicas":2`, "\"replicas\":2,\n\"replicas\":3"), "line 2: spec.replicas: duplicate key"},
		{head + "  image: a\n\tport: 1", "line 6: invalid YAML"},
		{head + "  image: a\n  args: [*bin]", "line 6: invalid YAML: unknown anchor"},
		{head + "  image: !Ref a", "line 5: spec.image: the YAML tag !Ref"},
		{head + "  image: a\n  <<: 1", "line 6: spec: << takes a mapping"},
		{"a: &a [*a]", "line 1: values nest more than 100 deep"},
		{"{\"a\": 1,\n\"b\": 2\n\"c\": 3}", "line 3: invalid JSON"},
		{canonical + "\n{\"a\":\n[1 2}", "line 3: invalid JSON"},
		{"{\"a\":\n[1", "line 2: invalid JSON: it ends before"},
		{"{\"args\": [\n// note\n\"a\"]}", "line 2: invalid JSON: it has no comments"},
	} {
		_, err := spec.Parse([]byte(tt.text), spec.Options{})
		wantProblems(t, err, tt.want)
	}
}

func TestCommonSlipsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"```yaml\n" + plain + "```\n":              "^line 1: .*Markdown fence",
		"// note\n" + edit(canonical, `":`, `": `): "^line 1: .*comment starts with #",
		edit(plain, "Version: ", "Version:\u00a0"): "^line 1: .*no-break spaces",
		head + "  image: a\n\tport: 1":             "^line 6: .*not tabs",
		head + "  args: [*.bin]":                   "^line 5: .*needs quotes",
	} {
		if _, err := spec.Parse([]byte(text), spec.Options{}); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAllProblemsAreReportedTogether(t *testing.T) {
	text := head + "  image: app\n  replicas: -1\n  prot: 80\n  port: eighty\n---\n" + edit(head, "iris", "Iris") + "  image: app\n"
	for _, text := range []string{text, asUTF16(edit(text, "\n", "\r\n"), false)} {
		_, err := spec.Parse([]byte(text), spec.Options{})
		wantProblems(t, err, "line 6: spec.replicas", "line 7: spec.prot", "line 8: spec.port", "line 12: metadata.name")
	}
}

func TestLimits(t *testing.T) {
	padded := func(n int) string { return head + "  image: app\n  args: [" + strings.Repeat("a", n) + "]\n" }
	models := head + "  image: app\n  models:\n"
	for i := range 65 {
		models += fmt.Sprintf("  - {name: m%d, external: k}\n", i)
	}
	bomb := "x-0: &a0 [lol]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	none := spec.Options{MaxBytes: -1, MaxModels: -1}
	for name, tt := range map[string]struct {
		text    string
		options spec.Options
		want    string
	}{
		"YAML":            {padded(256 << 10), spec.Options{}, "256 KiB (limits.documentBytes)"},
		"JSON":            {edit(canonical, `"spec":{"image`, strings.Repeat(" ", 256<<10)+`"spec":{"image`), spec.Options{}, "limits.documentBytes"},
		"through aliases": {"x-a: &a " + strings.Repeat("a", 100<<10) + "\n" + head + "  image: app\n  args: [*a, *a, *a]", spec.Options{}, "limits.documentBytes"},
		"operator's":      {plain, spec.Options{MaxBytes: 100}, "100 bytes"},
		"models":          {models, spec.Options{}, "64 (limits.models)"},
		"alias bomb":      {bomb + plain, none, "aliases expand"},
		"each document":   {padded(200<<10) + "---\n" + padded(200<<10), spec.Options{}, ""},
		"each element":    {"[" + canonical + "," + canonical + "]", spec.Options{MaxBytes: len(canonical)}, ""},
		"no limits":       {padded(300<<10) + "---\n" + models, none, ""},
	} {
		_, err := spec.Parse([]byte(tt.text), tt.options)
		if tt.want == "" && err != nil || tt.want != "" && (!errors.Is(err, spec.ErrTooLarge) || !strings.Contains(err.Error(), tt.want)) {
			t.Errorf("%s: got %v, want %q", name, err, tt.want)
		}
	}
	if _, err := spec.Parse([]byte(head), spec.Options{}); err == nil || errors.Is(err, spec.ErrTooLarge) {
		t.Errorf("an invalid document gave %v", err)
	}
}

func TestPeek(t *testing.T) {
	for text, want := range map[string]string{
		asUTF16(plain, false):                            "ModelService//iris",
		"[" + canonical + "]":                            "ModelService/default/iris",
		"---\n---\n" + head + "  bad: 1\n---\n[":         "ModelService//iris",
		"metadata: {name: 1, namespace: a, labels: [x]}": "/a/1",
		`{"spec": {"port": 1}}`:                          "//",
		"metadata: 1":                                    "//",
		"{":                                              "//",
	} {
		kind, meta := spec.Peek([]byte(text))
		if got := kind + "/" + meta.Namespace + "/" + meta.Name; got != want {
			t.Errorf("Peek(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestPublishedSamplesAreValid(t *testing.T) {
	example, err := os.ReadFile("../../examples/iris/service.yaml")
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile("../../docs/document.md")
	if err != nil {
		t.Fatal(err)
	}
	samples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1)
	if len(samples) != 3 {
		t.Fatalf("the page has %d samples, want a document of each kind and a patch", len(samples))
	}
	o := spec.Options{LocalPaths: true}
	docs, err := spec.ParseDocuments(slices.Concat(samples[0][1], []byte("---\n"), samples[1][1], []byte("---\n"), example), o)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := apply(*docs[0].Service, string(samples[2][1]), o); err != nil {
		t.Error(err)
	}
}

func FuzzRoundTrip(f *testing.F) {
	for _, text := range spellings() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		spec.Peek([]byte(text))
		docs, _ := spec.Parse([]byte(text), spec.Options{})
		if patched, err := apply(parseOne(t, canonical), text, spec.Options{}); err == nil {
			docs = append(docs, patched)
		}
		for _, doc := range docs {
			if again := parseOne(t, marshal(t, doc)); !reflect.DeepEqual(again, doc) {
				t.Errorf("%s\nbecame\n%s", marshal(t, doc), marshal(t, again))
			}
			if err := doc.Validate(spec.Options{}); err != nil {
				t.Error(err)
			}
		}
	})
}

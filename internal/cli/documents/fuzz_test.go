package documents

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// The CLI reads a file a second time, for its lines. That must agree with package spec.
func FuzzParse(f *testing.F) {
	f.Add([]byte(service))
	f.Add([]byte(service + "  components: [{name: a}, {name: b, models: [{name: weights, include: ['*.bin']}]}]\n---\n" + service))
	f.Add([]byte(`[{"apiVersion": "slipway.dev/v1", "kind": "AttachedModel", "metadata": {"name": "a"}, "spec": {"service": "iris", "model": {"uri": "m"}}}]`))
	f.Add([]byte("apiVersion: slipway.dev/v1\nkind: SizingRequest\nmetadata: {name: a}\nspec: {model: {uri: m}, targets: {latency: 1s}}\n"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		docs, err := Parse([]File{{Name: "in.yaml", Path: filepath.Join(dir, "in.yaml"), Data: data}}, "team", config.Limits{})
		want, _ := spec.ParseDocuments(data, spec.Options{Namespace: "team", LocalPaths: true})
		if len(docs) != len(want) || err == nil && len(docs) == 0 {
			t.Fatalf("got %d documents of %d (%v)", len(docs), len(want), err)
		}
		if holds := holdsDocument(data); len(docs) > 0 && !holds {
			t.Error("in a directory, this file would be skipped")
		}
		if err != nil && !strings.HasPrefix(err.Error(), "in.yaml") && err.Error() != "the input holds no document" {
			t.Errorf("%q names no file", err)
		}
		for _, doc := range docs {
			if ref := doc.Ref(); ref.Validate() != nil || err == nil && ref.Namespace != "team" {
				t.Errorf("%s is taken with -n team", ref)
			}
			for _, local := range doc.Locals() {
				if !filepath.IsAbs(local.Path) || (local.Model == nil) == (local.Build == nil) {
					t.Errorf("%s has the local path %+v", doc.Ref(), local)
				}
			}
		}
	})
}

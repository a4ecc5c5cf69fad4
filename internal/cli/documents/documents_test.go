package documents

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/config"
)

const service = `apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: iris}
spec:
  build: {context: ., base: scratch}
  command: [/app/server]
  models: [{name: weights, uri: model}]
`

func write(t *testing.T, name, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)); err != nil {
		t.Fatal(err)
	}
}

// project is a directory that is its own context, with the document, a model and a private directory in it.
func project(t *testing.T) (docs []Document, private string) {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	for name, content := range map[string]string{"iris.yaml": service, "server": "code", "model/m.bin": "weights", ".slipway/dev.json": "token"} {
		write(t, name, content)
	}
	files, err := Read([]string{"iris.yaml"}, nil, nil)
	if err == nil {
		docs, err = Parse(files, "", config.Limits{})
	}
	if err != nil {
		t.Fatal(err)
	}
	return docs, filepath.Join(dir, ".slipway")
}

func TestAContextHoldsOnlyCode(t *testing.T) {
	docs, private := project(t)
	packed, err := Pack(t.Context(), docs[0], private, config.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	if files := packed.Uploads[0].Bundle.Listing.Files; len(files) != 1 || files[0].Path != "server" {
		t.Errorf("the context has %+v", files)
	}
	if s := packed.Service.Spec; s.Build.Context != packed.Uploads[0].URI() || !strings.HasPrefix(s.Models[0].URI, "upload://sha256:") {
		t.Errorf("the packed document has %q and %q", s.Build.Context, s.Models[0].URI)
	}
	if len(docs[0].Locals()) != 2 {
		t.Error("packing changed the document that it was given")
	}
}

func TestAContextLeavesOutTheModelsThatItsFileAttaches(t *testing.T) {
	_, private := project(t)
	write(t, "petals/m.bin", "more weights")
	write(t, "iris.yaml", "{apiVersion: slipway.dev/v1, kind: AttachedModel, metadata: {name: iris}, spec: {service: iris, model: {uri: ./petals}}}\n---\n"+service)
	files, _ := Read([]string{"iris.yaml"}, nil, nil)
	docs, err := Parse(files, "", config.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"m.bin", "server"} {
		packed, err := Pack(t.Context(), docs[i], private, config.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		if files := packed.Uploads[0].Bundle.Listing.Files; len(files) != 1 || files[0].Path != want || len(packed.Locals()) > 0 || len(docs[i].Locals()) == 0 {
			t.Errorf("the %s has %+v, and the paths %+v", packed.Kind(), files, packed.Locals())
		}
	}
}

func TestStampsSeeChanges(t *testing.T) {
	docs, private := project(t)
	elsewhere := t.TempDir()
	if err := errors.Join(os.Symlink(elsewhere, "model/linked"), os.Symlink(".", filepath.Join(elsewhere, "loop"))); err != nil {
		t.Fatal(err)
	}
	for name, seen := range map[string]bool{"server": true, "lib/new": true, "model/linked/n.bin": true, ".slipway/log": false} {
		before := StampLocals(docs, private)
		write(t, name, "something else")
		if got := StampLocals(docs, private) != before; got != seen {
			t.Errorf("a change to %s is seen: %t", name, got)
		}
	}
	before := StampArgs([]string{"."})
	write(t, "second.yml", service)
	if StampArgs([]string{"."}) == before {
		t.Error("a new document is not seen")
	}
}

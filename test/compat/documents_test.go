package compat

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// documents are the examples' and the scenario's.
func documents(t *testing.T) (all []document) {
	for _, name := range slices.Concat(must(filepath.Glob(rig.Root()+"/examples/*/*.yaml")), must(filepath.Glob("testdata/project/*.yaml"))) {
		if text := string(must(os.ReadFile(name))); strings.Contains(text, spec.APIVersion) {
			doc, err := readDocument(filepath.Base(filepath.Dir(name))+"/"+filepath.Base(name), text)
			check(t, err)
			all = append(all, doc)
		}
	}
	return all
}

func readDocument(name, text string) (document, error) {
	docs, err := spec.ParseDocuments([]byte(text), spec.Options{LocalPaths: true})
	var defaults []any
	for _, doc := range docs {
		switch {
		case doc.Attached != nil:
			defaults = append(defaults, doc.Attached.WithDefaults())
		case doc.Sizing != nil:
			defaults = append(defaults, doc.Sizing.WithDefaults())
		default:
			for _, c := range doc.Service.Spec.Graph() {
				defaults = append(defaults, c.WithDefaults())
			}
		}
	}
	return document{name, text, must(json.Marshal(docs)), must(json.Marshal(defaults))}, err
}

// readsDocuments wants each to be valid still, and to mean what it did.
func readsDocuments(t *testing.T, f fixture) {
	for _, was := range read[document](f, documentsFile, asRecorded) {
		is, err := readDocument(was.Name, was.Text)
		if err == nil {
			err = errors.Join(lost(facts(was.Parsed, true), facts(is.Parsed, true)), lost(facts(was.Defaults, true), facts(is.Defaults, true)))
		}
		if err != nil {
			t.Errorf("%s: %v", was.Name, err)
		}
	}
}

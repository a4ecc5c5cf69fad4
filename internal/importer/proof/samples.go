package proof

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-ml/slipway/internal/importer/manifest"
)

// SamplesVariable names a directory of the other projects' own manifests, as KIND/NAME.yaml. They are not in this repository.
const SamplesVariable = "IMPORT_SAMPLES"

// HasSamples reports whether [Samples] would return.
func HasSamples() bool { return os.Getenv(SamplesVariable) != "" }

// Samples reads those that match the patterns, or skips the test if no directory is named.
func Samples(t testing.TB, patterns ...string) (files []manifest.File) {
	t.Helper()
	if !HasSamples() {
		t.Skip(SamplesVariable + " is not set")
	}
	for _, pattern := range patterns {
		names, err := filepath.Glob(filepath.Join(os.Getenv(SamplesVariable), pattern))
		if len(names) == 0 {
			t.Fatalf("$%s has no %s (error: %v)", SamplesVariable, pattern, err)
		}
		for _, name := range names {
			data, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, manifest.File{Name: name, Data: data})
		}
	}
	return files
}

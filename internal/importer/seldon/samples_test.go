package seldon_test

import (
	"path/filepath"
	"testing"

	"github.com/slipway-ml/slipway/internal/importer/manifest"
	"github.com/slipway-ml/slipway/internal/importer/proof"
)

func TestSeldonsExamplesImportWithNoLossUnreported(t *testing.T) {
	for _, sample := range proof.Samples(t, "SeldonDeployment/*.yaml") {
		t.Run(filepath.Base(sample.Name), func(t *testing.T) {
			if r := proof.Files(t, sample); r.Count(manifest.Imported) != 1 || r.Count(manifest.Refused) > 0 {
				t.Errorf("got %+v", r.Objects)
			}
		})
	}
}

package kserve_test

import (
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/importer/manifest"
	"github.com/slipway-ml/slipway/internal/importer/proof"
)

func TestSamplesLoseNothingUnreported(t *testing.T) {
	all := proof.Samples(t, "InferenceService/*.yaml", "TrainedModel/*.yaml")
	inputs := [][]manifest.File{all}
	for _, file := range all {
		inputs = append(inputs, []manifest.File{file})
	}
	for _, files := range inputs {
		for _, o := range proof.Files(t, files...).Objects {
			unfilled := o.Outcome == manifest.Refused && strings.Contains(strings.Join(o.Notes, ""), "placeholder")
			if o.Outcome != manifest.Imported && !unfilled {
				t.Errorf("%s is %s: %s", o.Position(), o.Outcome, o.Reason)
			}
		}
	}
}

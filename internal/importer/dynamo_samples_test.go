package importer_test

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/slipway-ml/slipway/internal/importer/manifest"
	"github.com/slipway-ml/slipway/internal/importer/proof"
)

func TestDynamosAndYataisSamplesLoseOnlyWhatIsKnown(t *testing.T) {
	samples := proof.Samples(t, "Dynamo*/*.yaml", "Bento*/*.yaml")
	// losses matches each path that a sample loses. The others lose none.
	losses := map[string]string{
		"vllm-disagg-planner.yaml": `^spec.services.Planner.replicas$`,
		"lora.yaml":                `^spec.baseModelName$`,
		"checkpoint.yaml":          `^spec.job.podTemplateSpec\.`,
		"e2e-example.yaml":         `^spec.image$`,
		"fraud-detection.yaml":     `^spec.runners\[\d\].autoscaling\.`,
	}
	for _, sample := range samples {
		name := filepath.Base(sample.Name)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result, want, lost := proof.Files(t, sample), losses[name], 0
			for _, o := range result.Objects {
				if o.Outcome != manifest.Imported && o.Outcome != manifest.Joined && o.APIVersion != "v1" {
					t.Errorf("%s is %s: %s", o.Source, o.Outcome, o.Reason)
				}
				for _, e := range o.Lost {
					if lost++; want == "" || !regexp.MustCompile(want).MatchString(e.Path) {
						t.Errorf("%s loses %s: %s", o.Source, e.Path, e.Why)
					}
				}
			}
			if want != "" && lost == 0 {
				t.Errorf("nothing like %s is lost", want)
			}
		})
	}
	t.Run("an adapter finds its graph", func(t *testing.T) {
		result := proof.Files(t, proof.Samples(t, "DynamoModel/lora.yaml", "DynamoGraphDeployment/vllm-lora.yaml")...)
		if docs := result.Documents; len(docs) != 2 || docs[1].Attached.Spec.Service != docs[0].Metadata().Name || len(result.Objects[0].Lost) > 0 {
			t.Errorf("got %s", must(manifest.YAML(result)))
		}
	})
}

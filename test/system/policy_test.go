package system

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/empty"

	"github.com/slipway-ml/slipway/internal/fault"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

func TestWhatWasPinnedBeforeMeetsTodaysPolicy(t *testing.T) {
	t.Parallel()
	settings := rig.WriteFile(t, filepath.Join(t.TempDir(), "config.yaml"), "{}")
	y := newYard(t, "--config", settings)
	foreign := rt.Start(t)
	foreign.Intercept(foreign.Public)
	image := foreign.Push(t, "outside/code:1", empty.Image)
	outside := func(name string) spec.ModelService {
		doc := y.uploaded
		doc.Metadata.Name, doc.Spec.Build, doc.Spec.Deploy = name, &spec.Build{External: "key"}, new(false)
		y.bus().send(name, name, events.ImageBuilt, events.Built{Key: "key", Image: image})
		return doc
	}
	built, failed := outside("built"), y.doc("failed", "failed")
	failed.Spec.Models[0].SHA256 = strings.Repeat("0", 64)
	y.apply(0, built)
	y.apply(1, failed)
	y.apply(0, y.doc("iris", "first"))
	y.apply(0, y.uploaded)

	y.Stop()
	rig.WriteFile(t, settings, `{policy: {sourceHosts: [models.test], registries: [registry.test]}, build: {daemon: {address: "tcp://127.0.0.1:1"}}}`)
	y.Restart()
	building := func(b spec.Build, dockerfile string) []string {
		doc := y.uploaded
		b.Context = filepath.Dir(rig.WriteFile(t, filepath.Join(t.TempDir(), "Dockerfile"), dockerfile))
		doc.Spec.Build, doc.Spec.Deploy = &b, new(false)
		return []string{"plan", "-f", y.file(doc)}
	}
	for _, c := range []struct {
		setting string
		args    []string
	}{
		{"policy.sourceHosts", []string{"apply", "-f", y.file(y.doc("iris", "new"))}},
		{"policy.sourceHosts", []string{"plan", "-f", y.file(y.doc("iris", "new"))}},
		{"policy.sourceHosts", []string{"rollback", "iris"}},
		{"policy.sourceHosts", []string{"set", "failed", "--env", "A=b"}},
		{"policy.sourceHosts", []string{"replay", "failed"}},
		{"policy.registries", building(spec.Build{Base: image}, "")},
		{"policy.registries", building(spec.Build{Base: "scratch", Push: &spec.Push{Repository: foreign.Config.Address + "/pushed"}}, "")},
		{"policy.registries", building(spec.Build{Dockerfile: "Dockerfile"}, "FROM "+image)},
		{"policy.registries", building(spec.Build{Dockerfile: "Dockerfile"}, "# syntax="+image+"\nFROM scratch")},
		{"policy.registries", []string{"set", "iris", "--image", image}},
		{"policy.registries", []string{"set", "iris", "--model", "weights=oci://" + image}},
		{"policy.registries", []string{"set", "built", "--env", "A=b"}},
		{"policy.registries", []string{"apply", "-f", y.file(built)}},
	} {
		if result := y.Run(c.args...); result.Code != 2 || !strings.Contains(result.Stderr, c.setting) {
			t.Errorf("%v was not refused by %s: %s", c.args, c.setting, result)
		}
	}
	if status := y.apply(1, outside("later")); status.Reason != fault.Forbidden || !strings.Contains(status.Message, "policy.registries") {
		t.Errorf("an outside result ended in %+v", status)
	}
	// Uploads, and the platform's registry, need no listing.
	rig.Answers(t, y.Outcome(0, "set", "iris", "--env", "A=b").URL, "setosa")
}

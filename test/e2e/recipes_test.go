//go:build e2e && e2efull

package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/source/yatai/yataitest"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

func flow(value any) string { return string(must(json.Marshal(value))) }

// pythonBase pushes this machine's Python to the test's own repository.
func (s *space) pythonBase() (repository, version string) {
	repository = os.Getenv("E2E_REGISTRY") + "/" + s.ref.Namespace + "/python"
	return repository, rig.PushPythonBase(s.t, repository)
}

// withPublicHost gives an example's document a public host.
func (h *harness) withPublicHost(file string) string {
	return rig.WriteFile(h.t, file, fmt.Sprintf("%s  route: {host: %s.test}\n", must(os.ReadFile(file)), h.ref.Namespace))
}

func (h *harness) predicts(status api.Status, predict func(url, host string) (string, error)) {
	h.t.Helper()
	if got, err := predict(h.gateway(status), must(url.Parse(status.URL)).Host); err != nil || got != "setosa" {
		h.t.Fatalf("%s predicts %q (error: %v)", status.URL, got, err)
	}
}

func newLayers(before, after api.Status) (n int) {
	had := map[string]bool{}
	for _, layer := range must(pullImage(before.Image).Manifest()).Layers {
		had[layer.Digest.String()] = true
	}
	for _, layer := range must(pullImage(after.Image).Manifest()).Layers {
		if !had[layer.Digest.String()] {
			n++
		}
	}
	return n
}

func TestPythonServesAndAnEditRunsNoEngine(t *testing.T) {
	for _, engine := range []spec.Engine{spec.EngineBuildKit, spec.EngineKaniko} {
		t.Run(string(engine), func(t *testing.T) {
			s := newSpace(t)
			index := rig.StartIndex(t, rig.Host())
			repository, version := s.pythonBase()
			h := s.withEngine(engine, fmt.Sprintf("args: %s, python: {image: '%s:{version}-slim', version: %q}", flow(index.Args()), repository, version))
			dir := rig.PythonExample(t)
			file := h.withPublicHost(filepath.Join(dir, "service.yaml"))
			applied := h.run(0, "apply", "-f", file, "-o", "json")
			contains(t, applied, "Successfully installed")
			first := rig.Decode[api.Status](t, applied.Stdout)
			h.predicts(first, rig.PredictPython)

			asked := index.Requests()
			server := filepath.Join(dir, "server", "server.py")
			rig.WriteFile(t, server, string(must(os.ReadFile(server)))+"# edited\n")
			edited := h.outcome(0, "apply", "-f", file)
			h.predicts(edited, rig.PredictPython)
			log := h.run(0, "logs", edited.Name, "--stage", "build").Stdout
			if n := newLayers(first, edited); n != 1 || index.Requests() > asked || strings.Contains(log, "Job") {
				t.Errorf("an edit made %d layers, asked the index, or ran a Job:\n%s", n, log)
			}
		})
	}
}

func TestABentoFromYataiServesHereAndFromItsExportElsewhere(t *testing.T) {
	s := newSpace(t)
	yatai := yataitest.Start(t, rig.Host(), yataitest.Presigned)
	rig.PushBento(t, yatai, rig.BentoExample(t))
	s.create(`{apiVersion: v1, kind: Secret, metadata: {name: yatai-api-token}, stringData: %s}`, flow(yatai.Vars()))
	repository, version := s.pythonBase()
	args := rig.StartIndex(t, rig.Host(), rig.BentoML()).Args()
	args["BASE_IMAGE"] = repository + ":" + version + "-slim"
	h := s.withEngine(spec.EngineBuildKit, "args: "+flow(args))
	document := func(build string) string {
		return rig.WriteFile(t, filepath.Join(h.example, "bento.yaml"), fmt.Sprintf(
			"{apiVersion: slipway.dev/v1, kind: ModelService, metadata: {name: iris}, spec: {build: {bento: %q, %s}, route: {host: %s.test}}}",
			rig.BentoTag, build, h.ref.Namespace))
	}

	separate := h.outcome(0, "apply", "-f", document(""))
	h.predicts(separate, rig.PredictBento)
	h.neverShows(yataitest.UserToken)
	h.neverShows(yataitest.Signature)
	// Only pods have read the model so far, so the export must.
	learned := rig.Decode[spec.ModelService](t, h.run(0, "export", "iris", "-o", "json").Stdout).Spec.Models[0].Digest

	baked := h.outcome(0, "apply", "-f", document("modelDelivery: bake"))
	h.predicts(baked, rig.PredictBento)
	if learned == "" || baked.Models[0].Digest != learned {
		t.Errorf("the export gave the model the digest %q, and baking it %q", learned, baked.Models[0].Digest)
	}
	if log := h.buildLog().Stdout; newLayers(separate, baked) != 2 || strings.Contains(log, "Job") {
		t.Errorf("baking the model in made more than its layer and the one that clears its path, or ran a Job:\n%s", log)
	}
	exported := rig.WriteFile(t, filepath.Join(t.TempDir(), "production.yaml"), h.run(0, "export", "iris").Stdout)
	h.run(0, "delete", "iris")
	h.KillAll() // two installations never share a namespace of one cluster

	production := s.serve("") // with no engine, and an empty record
	served := production.outcome(0, "apply", "-f", exported)
	production.predicts(served, rig.PredictBento)
	if served.Image != baked.Image || served.Models[0].Digest != learned || !served.Stages[events.StageBuild].Cached {
		t.Errorf("production has %+v, want %s with nothing built", served, baked.Image)
	}
}

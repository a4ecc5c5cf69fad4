//go:build e2e && e2efull

package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containerd/stargz-snapshotter/estargz"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

var (
	jobEngines = []spec.Engine{spec.EngineBuildKit, spec.EngineRootless, spec.EngineKaniko}
	allEngines = append([]spec.Engine{spec.EngineDaemon}, jobEngines...)
)

func withEach(t *testing.T, engines []spec.Engine, test func(*testing.T, *harness, spec.Engine)) {
	t.Parallel()
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) { test(t, newSpace(t).withEngine(engine, ""), engine) })
	}
}

// dockerfile writes a document that only builds, with further fields of its build. BASE in the text stands for busybox.
func (h *harness) dockerfile(text, build string) string {
	rig.WriteFile(h.t, filepath.Join(h.example, "small", "Dockerfile"), strings.ReplaceAll(text, "BASE", busybox()))
	return rig.WriteFile(h.t, filepath.Join(h.example, "small.yaml"), fmt.Sprintf(
		`{apiVersion: slipway.dev/v1, kind: ModelService, metadata: {name: iris}, spec: {deploy: false, build: {context: ./small, dockerfile: Dockerfile, %s}}}`, build))
}

func (h *harness) builds(text, build string) api.Status {
	h.t.Helper()
	return h.outcome(0, "apply", "-f", h.dockerfile(text, build))
}

// failsToBuild wants the build to fail at its first attempt.
func (h *harness) failsToBuild(text, build string, reason fault.Reason, words ...string) {
	h.t.Helper()
	stage := h.outcome(1, "apply", "-f", h.dockerfile(text, build)).Stages[events.StageBuild]
	if stage.Reason != reason || stage.Attempts != 1 {
		h.t.Errorf("want %s at the first attempt, got %+v", reason, stage)
	}
	h.t.Logf("%s: %s", stage.Reason, stage.Message)
	contains(h.t, rig.Result{Stdout: stage.Message}, words...)
}

func (h *harness) buildLog() rig.Result { return h.run(0, "logs", "iris", "--stage", "build") }

func fileIn(status api.Status, path string) string {
	return string(filesOf(pullImage(status.Image))[path].data)
}

func (s *space) awaitNoBuild() {
	s.t.Helper()
	testkit.Eventually(s.t, "the build's Job and pod to go", func() error {
		jobs, pods := s.jobs(), must(s.cluster.PodsIn(s.ref.Namespace).List(s.t.Context(), "slipway.dev/job=build"))
		if len(jobs)+len(pods) > 0 {
			return fmt.Errorf("%d Jobs and %d pods", len(jobs), len(pods))
		}
		return nil
	})
}

func TestADockerfileServes(t *testing.T) {
	withEach(t, allEngines, func(t *testing.T, h *harness, _ spec.Engine) {
		const odd = `a "b" $(HOME) $$ ,c=d; e`
		rig.WriteFile(t, filepath.Join(h.example, "build", "docker", "Serve"), fmt.Sprintf(`FROM %s AS base
FROM base AS made
ARG NOTE
RUN echo "$NOTE" >/note && echo "made the note"
FROM base AS serving
COPY --from=made /note /note
USER 1234
COPY . /app
ENTRYPOINT ["/app/server"]
FROM base
RUN false
`, busybox()))
		result := h.run(0, "apply", "-o", "json", "-f", rig.WriteFile(t, filepath.Join(h.example, "service.yaml"), fmt.Sprintf(`
apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: iris}
spec:
  build: {context: ./build, dockerfile: docker/Serve, target: serving, args: {NOTE: %q}}
  args: ["--model", "$(MODEL_DIR)"]
  readyPath: /v2/health/ready
  models: [{name: weights, uri: ./model}]
  route: {host: iris.%s.test}
`, odd, h.ref.Namespace)))
		status := rig.Decode[api.Status](t, result.Stdout)
		h.answers(status, "setosa")

		image := pullImage(status.Image)
		files := filesOf(image)
		if note, server := string(files["note"].data), files["app/server"]; note != odd+"\n" || server.Uid != 0 || server.Mode&0o777 != 0o755 {
			t.Errorf("the note is %q, and the server is %+v", note, server.Header)
		}
		for path := range files {
			if top, _, _ := strings.Cut(path, "/"); strings.Contains(path, "slipway") || top == "kaniko" || top == "var" {
				t.Errorf("the image has %s", path)
			}
		}
		if labels := must(image.ConfigFile()).Config.Labels; labels["dev.slipway.inputs"] == "" {
			t.Errorf("the labels are %v", labels)
		}
		h.awaitNoBuild()
		t.Log(h.buildLog())
		contains(t, h.buildLog(), "made the note\n", "COPY . /app")
	})
}

func TestASecretIsUsableAndLeavesNoTrace(t *testing.T) {
	withEach(t, allEngines, func(t *testing.T, h *harness, _ spec.Engine) {
		const value = "hunter2-3f9a1c"
		h.create(`{apiVersion: v1, kind: Secret, metadata: {name: index}, stringData: {password: %s}}`, value)
		origin := h.origin()
		release := origin.Hold()
		const secrets = "secrets: [{id: token, secret: index, key: password}]"
		h.run(0, "apply", "--no-wait", "-f", h.dockerfile(fmt.Sprintf(`FROM BASE
RUN --mount=type=secret,id=token,required=true sha256sum </run/secrets/token >/sum && echo "it is $(cat /run/secrets/token)." && wget -qO /dev/null %s
`, origin.Put("/gate", []byte("open"))), secrets))
		awaitHeld(t, origin, 1)
		h.awaitLog("build", "it is ***.")
		seen := must(json.Marshal([]any{h.jobs(), h.allPods()}))
		for _, pod := range h.allPods() {
			seen = append(seen, h.podLog(pod, "build")...)
		}
		release()
		status := h.AwaitPhase("iris", api.PhaseStopped, "-n", h.ref.Namespace)

		image := pullImage(status.Image)
		for path, file := range filesOf(image) {
			if bytes.Contains(file.data, []byte(value)) || strings.HasPrefix(path, "run/secrets/") {
				t.Errorf("the image has it in %s", path)
			}
		}
		if sum := fileIn(status, "sum"); !strings.HasPrefix(sum, fmt.Sprintf("%x", sha256.Sum256([]byte(value)))) {
			t.Errorf("the step read a secret with the sum %q", sum)
		}
		h.failsToBuild("FROM BASE\nRUN --mount=type=secret,id=token cat /run/secrets/token; exit 1\n", secrets, fault.BuildFailed, "\n  ***")
		for where, text := range map[string]string{
			"the cluster": string(seen), "the config": string(must(image.RawConfigFile())), "the log": h.buildLog().String(),
			"the events": h.run(0, "events", "iris", "-o", "json").String(), "the builder's log": fmt.Sprint(h.Log("builder")),
		} {
			if strings.Contains(text, value) {
				t.Errorf("it is in %s: %s", where, text)
			}
		}
	})
}

func TestOnlyChangedStepsRunAgain(t *testing.T) {
	withEach(t, allEngines, func(t *testing.T, h *harness, _ spec.Engine) {
		const text = "FROM BASE\nRUN cat /proc/sys/kernel/random/uuid >/run-id\nARG FLAVOUR\nRUN echo $FLAVOUR >/flavour\n"
		first, second := h.builds(text, "args: {FLAVOUR: one}"), h.builds(text, "args: {FLAVOUR: two}")
		if first.Image == second.Image || fileIn(second, "flavour") != "two\n" {
			t.Errorf("other arguments gave %s with %q", second.Image, fileIn(second, "flavour"))
		}
		if fileIn(first, "run-id") != fileIn(second, "run-id") {
			t.Errorf("the first step ran again: %s", h.buildLog())
		}
		forced := h.builds(text, "args: {FLAVOUR: two}, force: true")
		if fileIn(forced, "run-id") == fileIn(second, "run-id") {
			t.Errorf("a forced build used the cache: %s", h.buildLog())
		}
	})
}

func TestAFailureNamesItsStep(t *testing.T) {
	withEach(t, allEngines, func(_ *testing.T, h *harness, _ spec.Engine) {
		h.failsToBuild("FROM BASE\nRUN echo fine\n\n# a comment\nRUN echo one && \\\n    printf 'no such wheel' >&2 && exit 3\nRUN echo never\n", "",
			fault.BuildFailed, "Dockerfile:5 (RUN echo one && printf", "exited with code 3", "\n  one", "\n  no such wheel")
		h.failsToBuild("FROM BASE\nCOPY absent.txt /\n", "", fault.BuildFailed, "absent.txt")
		h.awaitNoBuild()
	})
}

func TestAStepRunsOutOfMemory(t *testing.T) {
	withEach(t, jobEngines, func(_ *testing.T, h *harness, _ spec.Engine) {
		// As with a compiler under pip, what is killed is not the step's own process.
		h.failsToBuild("FROM BASE\nRUN head -c 1000000000 /dev/zero | tail || exit 1\n", "job: {resources: {limits: {memory: 256Mi}}}",
			fault.OutOfMemory, "limit of 256Mi", "raise build.job.resources.limits.memory")
	})
}

func TestABuildTimesOut(t *testing.T) {
	withEach(t, []spec.Engine{spec.EngineDaemon, spec.EngineKaniko}, func(_ *testing.T, h *harness, _ spec.Engine) {
		h.failsToBuild("FROM BASE\nRUN sleep 600\n", "timeout: 5s", fault.BuildTimeout, "in 5s", "build.timeout")
		h.awaitNoBuild()
	})
}

func TestEstargz(t *testing.T) {
	withEach(t, []spec.Engine{spec.EngineDaemon, spec.EngineBuildKit}, func(t *testing.T, h *harness, _ spec.Engine) {
		const text = "FROM BASE\nRUN echo lazy >/file\n"
		plain, lazy := h.builds(text, ""), h.builds(text, "compression: estargz")
		image := pullImage(lazy.Image)
		for _, layer := range must(image.Manifest()).Layers {
			body := must(must(image.LayerByDigest(layer.Digest)).Compressed())
			blob := bytes.NewReader(must(io.ReadAll(body)))
			must(0, body.Close())
			opened, err := estargz.Open(io.NewSectionReader(blob, 0, layer.Size))
			if err != nil || opened.TOCDigest().String() != layer.Annotations[estargz.TOCJSONDigestAnnotation] {
				t.Errorf("the layer %+v has no such table of contents: %v", layer, err)
			}
		}
		if plain.Image == lazy.Image || fileIn(lazy, "file") != "lazy\n" {
			t.Errorf("%s is not the same files as estargz", lazy.Image)
		}
	})
}

func TestASyntaxLineChoosesTheFrontend(t *testing.T) {
	h := newSpace(t).withEngine(spec.EngineBuildKit, "")
	files := imageFiles{}
	files.program("bin/dockerfile-frontend", builderProgram("dockerfile-frontend"))
	frontend, _, _ := strings.Cut(pushImage("frontend", v1.Config{Entrypoint: []string{"/bin/dockerfile-frontend"}}, files), "@")
	h.failsToBuild("# syntax="+frontend+"\nFROM BASE\nRUN <<END\necho from a script\nexit 4\nEND\n", "",
		fault.BuildFailed, "Dockerfile:3 (RUN <<END", "code 4", "\n  from a script")
	contains(t, h.buildLog(), "docker-image://"+frontend+"@sha256:")
}

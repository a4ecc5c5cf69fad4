package system

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/source/hub/hubtest"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// on starts a yard that keeps its images in the test's registry, with further settings.
func on(t *testing.T, reg *registrytest.Registry, vars map[string]string, settings string) *yard {
	t.Helper()
	file := rig.WriteFile(t, filepath.Join(t.TempDir(), "config.yaml"), fmt.Sprintf(
		"registry: {address: %q, plainHTTP: true, username: %q, password: %q}\n%s", reg.Config.Address, reg.Config.Username, reg.Config.Password, settings))
	return newYardWith(t, vars, "--config", file)
}

func imageConfig(t *testing.T, reg *registrytest.Registry, ref string) v1.Config {
	t.Helper()
	img := registrytest.Must(remote.Image(registrytest.Must(name.ParseReference(ref)), reg.Auth()))
	return registrytest.Must(img.ConfigFile()).Config
}

func digestOf(ref string) string {
	_, digest, _ := strings.Cut(ref, "@")
	return digest
}

func builtAnything(status api.Status) bool { return !status.Stages[events.StageBuild].Cached }

func TestWhatIsNotDeployedEndsStoppedAndLeavesTheServiceAlone(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	shelf := y.doc("iris", "first")
	shelf.Spec.Deploy = new(false)
	status := y.apply(0, shelf)
	if status.Phase != api.PhaseStopped || status.Request.Outcome != events.ServiceStopped || status.ServingRevision != 0 ||
		status.URL != "" || status.Image == "" || status.Models[0].Digest == "" {
		t.Fatalf("want it built, seeded and Stopped: %+v", status)
	}
	if again := y.apply(0, shelf); again.Revision != 1 || again.Phase != api.PhaseStopped || again.Request.Changed {
		t.Fatalf("the same request again: %+v", again)
	}

	serving := y.apply(0, y.doc("iris", "first"))
	if gets, _ := y.origin.Downloads(weightsPath("first")); builtAnything(serving) || gets != 1 {
		t.Errorf("deploying what was shelved built again, or made %d downloads: %+v", gets, serving)
	}
	shelf.Spec.Models = y.doc("iris", "second").Spec.Models
	if plan := rig.Decode[api.Plan](t, y.Exits(0, "plan", "-f", y.file(shelf), "-o", "json").Stdout); plan.Restart {
		t.Errorf("the plan foresees a restart: %+v", plan)
	}
	if status = y.apply(0, shelf); status.Phase != api.PhaseStopped || status.ServingRevision != 2 || len(status.Notices) == 0 {
		t.Fatalf("want Stopped, and word that revision 2 goes on: %+v", status)
	}
	rig.Answers(t, serving.URL, "first")

	rolledBack := y.Outcome(0, "rollback", "iris")
	if rolledBack.RollbackOf != 2 || rolledBack.Phase != api.PhaseReady {
		t.Errorf("a rollback goes to what was Ready: %+v", rolledBack)
	}
	y.Exits(0, "delete", "iris")
}

func TestAnExportBuildsNothingElsewhereAndReportsTheSameDigests(t *testing.T) {
	t.Parallel()
	reg, hub := registrytest.Start(t), hubtest.Start(t)
	vars := map[string]string{"HF_ENDPOINT": hub.URL}
	staging, production := on(t, reg, vars, ""), on(t, reg, vars, "")
	commit := hub.Commit("team/tokens", "main", map[string][]byte{"vocab.txt": []byte("tested")})
	hub.Commit("team/tokens", "v1", map[string][]byte{"vocab.txt": []byte("tagged")})

	doc := staging.uploaded
	doc.Spec.Deploy = new(false)
	doc.Spec.Models = append(slices.Clone(doc.Spec.Models),
		spec.Model{Name: "tokens", URI: "hf://team/tokens"},
		spec.Model{Name: "cached", URI: "hf://team/tokens@v1", Layout: spec.LayoutHubCache},
		spec.Model{Name: "baked", URI: staging.weights("baked"), Delivery: spec.DeliveryBake})
	tested := staging.apply(0, doc)
	hub.Commit("team/tokens", "main", map[string][]byte{"vocab.txt": []byte("never tested")})

	// A later failure is not what gets exported.
	broken := staging.doc("iris", "absent")
	broken.Spec.Models[0].URI += ".typo"
	staging.apply(1, broken)
	staging.Exits(2, "export", "iris", "--revision", "2")
	staging.Exits(2, "export", "iris", "--revision", "9")
	exported := staging.Exits(0, "export", "iris")
	for _, want := range []string{"image: " + tested.Image, "hf://team/tokens@" + commit, "digest: " + tested.Models[0].Digest} {
		if !strings.Contains(exported.Stdout, want) {
			t.Errorf("the export lacks %q:\n%s", want, exported.Stdout)
		}
	}
	if !strings.Contains(exported.Stderr, "revision 1") {
		t.Errorf("it does not say which revision it is: %s", exported.Stderr)
	}

	reg.Requests()
	served := production.Outcome(0, "apply", "-f", rig.WriteFile(t, filepath.Join(t.TempDir(), "production.yaml"), exported.Stdout))
	if served.Phase != api.PhaseReady || served.Image != tested.Image || builtAnything(served) {
		t.Errorf("production has %+v, want the image %s with nothing built", served, tested.Image)
	}
	if writes := reg.Requests().Count("PUT", "/default/iris/"); writes > 0 {
		t.Errorf("production wrote to the image's repository %d times", writes)
	}
	for i, m := range tested.Models {
		if m.Digest == "" || served.Models[i].Digest != m.Digest {
			t.Errorf("model %s is %s in production, and was %s", m.Name, served.Models[i].Digest, m.Digest)
		}
	}
	rig.Answers(t, served.URL, "setosa")

	// Other bytes at a URL that keeps no versions are not what was tested.
	staging.origin.Put(weightsPath("baked"), rig.Weights(t, "other"))
	if changed := production.Outcome(1, "apply", "-f", rig.WriteFile(t, filepath.Join(t.TempDir(), "production.yaml"), exported.Stdout)); changed.Reason != fault.ChecksumMismatch {
		t.Errorf("changed weights gave %+v", changed)
	}
}

func TestAnImageIsBuiltOnceForItsInputsUnlessForced(t *testing.T) {
	t.Parallel()
	reg := registrytest.Start(t)
	y := on(t, reg, nil, "")
	first := y.apply(0, y.doc("first", "a"))
	labels := imageConfig(t, reg, first.Image).Labels
	if !builtAnything(first) || labels["org.opencontainers.image.source"] != y.uploaded.Spec.Build.Context || labels["dev.slipway.inputs"] == "" {
		t.Fatalf("the first build: %+v, with the labels %v", first, labels)
	}

	twin := y.apply(0, y.doc("twin", "a"))
	if builtAnything(twin) || digestOf(twin.Image) != digestOf(first.Image) || !strings.Contains(twin.Image, "/default/twin@") {
		t.Errorf("a second service with the same code: %+v, want %s in its own repository", twin, first.Image)
	}

	forced := y.doc("first", "a")
	forced.Spec.Build = new(*forced.Spec.Build)
	forced.Spec.Build.Force = true
	if plan := rig.Decode[api.Plan](t, y.Exits(0, "plan", "-f", y.file(forced), "-o", "json").Stdout); !plan.Build {
		t.Errorf("the plan of a forced build: %+v", plan)
	}
	for revision := 2; revision <= 3; revision++ {
		if status := y.apply(0, forced); status.Revision != revision || !builtAnything(status) {
			t.Errorf("a forced build: %+v, want revision %d built anew", status, revision)
		}
	}
	if status := y.Outcome(0, "set", "first", "--env", "A=1"); builtAnything(status) {
		t.Errorf("a patch of a forced document that leaves its build alone built again: %+v", status)
	}
	if status := y.Outcome(0, "rollback", "first", "--to", "2"); builtAnything(status) {
		t.Errorf("a rollback to a forced build built again: %+v", status)
	}
}

func TestAPlanReadsALocalDockerfileAndUploadsNothing(t *testing.T) {
	t.Parallel()
	reg := registrytest.Start(t)
	base := registrytest.Must(random.Image(64, 1))
	reg.Push(t, "other-team/base:1", base)
	reg.Push(t, "base:1", base)
	y := on(t, reg, nil, fmt.Sprintf("build: {daemon: {address: %q}}", "unix://"+filepath.Join(t.TempDir(), "absent.sock")))
	dir := t.TempDir()
	file := rig.WriteFile(t, filepath.Join(dir, "service.yaml"),
		"{apiVersion: slipway.dev/v1, kind: ModelService, metadata: {name: app}, spec: {build: {context: ., dockerfile: Dockerfile}}}")
	from := func(image string) {
		rig.WriteFile(t, filepath.Join(dir, "Dockerfile"), "FROM "+reg.Config.Address+"/"+image+"\n")
	}
	plan := func(code int) api.Plan {
		return rig.Decode[api.Plan](t, y.Exits(code, "plan", "-f", file, "-o", "json").Stdout)
	}

	reg.Requests()
	from("base:1")
	if p := plan(0); !p.Build {
		t.Errorf("want a build: %+v", p)
	}
	from("base:typo")
	if p := plan(1); p.Failures[0].Reason != fault.ImageNotFound || !strings.Contains(p.Failures[0].Message, "Dockerfile") {
		t.Errorf("a mistyped base: %+v", p)
	}
	if writes := reg.Requests().Count("PUT"); writes > 0 {
		t.Errorf("plans wrote to the registry %d times", writes)
	}
	from("other-team/base:1")
	if status := y.Outcome(2, "apply", "-f", file); status.Reason != fault.Forbidden {
		t.Errorf("another namespace's base: %+v", status)
	}
	if err := os.Remove(filepath.Join(dir, "Dockerfile")); err != nil {
		t.Fatal(err)
	}
	rig.WriteFile(t, filepath.Join(dir, "dockerfile.txt"), "FROM scratch")
	if result := y.Run("apply", "-f", file); result.Code == 0 || !strings.Contains(result.Stderr, "Dockerfile") {
		t.Errorf("a missing Dockerfile: %s", result)
	}
}

func TestABakeWaitsForItsModelsWithNoTaskAndGoesOnAfterAReplay(t *testing.T) {
	t.Parallel()
	y := newYard(t, "--retry-for", "1ms")
	doc := y.doc("iris", "baked")
	doc.Spec.Models[0].Delivery = spec.DeliveryBake
	y.origin.Set(rig.DownloadsFail)
	y.apply(1, doc)
	y.Await("iris", "the build to wait for the models", func(s api.Status) bool {
		return s.Stages[events.StageBuild].Reason == fault.WaitingForModels
	})
	if failed := y.AwaitPhase("iris", api.PhaseFailed); failed.Image != "" || failed.Stages[events.StageBuild].State != api.StateWaiting {
		t.Fatalf("with its weights unseeded, the revision has %+v", failed)
	}
	y.origin.Set(rig.Healthy)
	status := y.Outcome(0, "replay", "iris")
	if build := status.Stages[events.StageBuild]; build.Attempts != 1 || build.Cached {
		t.Errorf("the build: %+v, want one attempt that built", build)
	}
	if built := y.Events("iris", events.ImageBuilt); len(built) != 1 {
		t.Errorf("%d image-built events", len(built))
	}
	rig.Answers(t, status.URL, "baked")
}

func TestAReplayOfABuildWhoseModelsAreStillUnseededEnds(t *testing.T) {
	t.Parallel()
	reg := registrytest.Start(t)
	y := on(t, reg, nil, "retryFor: 1ms")
	reg.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/slipway_artifacts/") || r.URL.Path == "/v2/" {
			next.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	doc := y.doc("iris", "baked")
	doc.Spec.Models[0].Delivery = spec.DeliveryBake
	y.apply(1, doc)
	y.Await("iris", "both stages to fail", func(s api.Status) bool {
		return s.Stages[events.StageBuild].State == api.StateFailed && s.Stages[events.StageSeed].State == api.StateFailed
	})
	reg.Intercept(nil)
	if status := y.Outcome(1, "replay", "iris", "--stage", "build"); status.Stages[events.StageBuild].Reason != fault.WaitingForModels {
		t.Errorf("want the build to wait for the seed that is still failed: %+v", status)
	}
	rig.Answers(t, y.Outcome(0, "replay", "iris").URL, "baked")
}

func TestABuilderThatDiesAfterItsPushIsNotStoppedByImmutableTags(t *testing.T) {
	t.Parallel()
	reg := registrytest.Start(t)
	y := on(t, reg, nil, "etcd: {leaseTTL: 2s}")
	builder := y.Info().PIDs["builder"][0]
	tags := &rig.Immutable{Repository: "/iris", AfterFirst: func() { _ = syscall.Kill(builder, syscall.SIGKILL) }}
	reg.Intercept(tags.Hook)
	status := y.apply(0, y.doc("iris", "a"))
	if pushed := tags.Digests(); status.Stages[events.StageBuild].Attempts != 2 || !slices.Equal(pushed, []string{digestOf(status.Image)}) {
		t.Errorf("the registry got %v, and the status is %+v", pushed, status)
	}
}

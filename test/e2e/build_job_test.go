//go:build e2e && e2efull

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

func awaitHeld(t testing.TB, origin *rig.Origin, want int) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("%d steps at the gate", want), func() error {
		if held := origin.Held(); held != want {
			return fmt.Errorf("there are %d", held)
		}
		return nil
	})
}

// holdBuild applies a Dockerfile whose last step waits until release.
func (h *harness) holdBuild(build string) (origin *rig.Origin, release func()) {
	h.t.Helper()
	origin = h.origin()
	release = origin.Hold()
	h.run(0, "apply", "--no-wait", "-f", h.dockerfile(
		fmt.Sprintf("FROM BASE\nRUN echo step $((40+2))\nRUN wget -qO /gate %s\n", origin.Put("/gate", []byte("open"))), build))
	awaitHeld(h.t, origin, 1)
	return origin, release
}

func (h *harness) awaitBuilt() api.Status {
	h.t.Helper()
	return h.AwaitPhase("iris", api.PhaseStopped, "-n", h.ref.Namespace)
}

func (h *harness) killBuilder() {
	h.t.Helper()
	must(0, syscall.Kill(h.Info().PIDs["builder"][0], syscall.SIGKILL))
}

func TestAnotherBuilderAdoptsTheJob(t *testing.T) {
	h := newSpace(t).withEngine(spec.EngineBuildKit, "")
	origin, release := h.holdBuild("")
	held := h.jobs()[0]
	if pods := must(h.cluster.Pods(t.Context(), h.ref)); len(pods) > 0 {
		t.Errorf("the Job's pod %s counts as the service's", pods[0].Name)
	}
	h.killBuilder()
	h.awaitLog("build", "adopted Job "+held.Name)
	if jobs := h.jobs(); len(jobs) != 1 || jobs[0].UID != held.UID {
		t.Errorf("the Jobs are now %v", jobs)
	}
	release()
	status := h.awaitBuilt()
	if gets, _ := origin.Downloads("/gate"); gets != 1 || fileIn(status, "gate") != "open" {
		t.Errorf("the step ran %d times", gets)
	}
	h.awaitNoBuild()
	if _, after, _ := strings.Cut(h.buildLog().Stdout, "adopted Job"); !strings.Contains(after, "step 42") {
		t.Errorf("the adopter did not get the log from its start: %s", h.buildLog())
	}
}

func TestALostBuildPodIsRetried(t *testing.T) {
	withEach(t, []spec.Engine{spec.EngineBuildKit, spec.EngineKaniko}, func(t *testing.T, h *harness, _ spec.Engine) {
		_, release := h.holdBuild("")
		must(0, h.cluster.PodsIn(h.ref.Namespace).Delete(t.Context(), h.allPods()[0].Name, metav1.Preconditions{}))
		h.awaitLog("build", "attempt 1 failed")
		// The builder may find the pod on its way out, or no pod at all.
		if log := h.buildLog().Stdout; !strings.Contains(log, "its pod was") && !strings.Contains(log, "its pod is gone") {
			t.Errorf("the log does not blame the pod: %s", log)
		}
		release()
		if stage := h.awaitBuilt().Stages[events.StageBuild]; stage.Attempts != 2 {
			t.Errorf("the build: %+v", stage)
		}
	})
}

func TestABuildOverItsLimitOfDiskIsNotRetried(t *testing.T) {
	newSpace(t).withEngine(spec.EngineBuildKit, "").failsToBuild("FROM BASE\nRUN sleep 600\n",
		"job: {resources: {limits: {ephemeral-storage: 1Ki}}}", fault.NoSpace, "build.job.resources.limits.ephemeral-storage")
}

func TestASupersededBuildIsCancelled(t *testing.T) {
	withEach(t, []spec.Engine{spec.EngineDaemon, spec.EngineBuildKit}, func(t *testing.T, h *harness, _ spec.Engine) {
		origin, _ := h.holdBuild("")
		h.builds("FROM BASE\nRUN true\n", "")
		awaitHeld(t, origin, 0)
		h.awaitNoBuild()

		origin, _ = h.holdBuild("")
		h.run(0, "delete", "iris")
		awaitHeld(t, origin, 0)
		h.awaitNoBuild()
	})
}

func TestTheJobsPodIsTheOperatorsAndTheRequests(t *testing.T) {
	s := newSpace(t)
	s.create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: builds}}`)
	h := s.withEngine(spec.EngineBuildKit,
		"job: {serviceAccountName: builds, labels: {team: platform, cost: a}, resources: {requests: {cpu: 10m}}, env: [{name: ANY, value: thing}]}")
	_, release := h.holdBuild("job: {labels: {cost: b}, resources: {limits: {memory: 1Gi}}, env: [{name: NO_PROXY, value: '*'}]}")
	pod := h.allPods()[0]
	c := pod.Spec.Containers[0]
	if got := fmt.Sprintln(pod.Spec.ServiceAccountName, pod.Labels["team"], pod.Labels["cost"], c.Resources.Requests.Cpu(), c.Resources.Limits.Memory(),
		c.Env[0].Name, c.Env[1].Name); got != "builds platform b 10m 1Gi ANY NO_PROXY\n" {
		t.Errorf("the pod has %s", got)
	}
	release()
	h.awaitBuilt()
	h.failsToBuild("FROM BASE\n", "job: {env: [{name: LD_PRELOAD, value: /x.so}]}", fault.Forbidden, "LD_PRELOAD")
	h.failsToBuild("FROM BASE\n", "job: {serviceAccountName: absent}", fault.CredentialsNotFound, "build.job.serviceAccountName")
}

func TestPodSecuritySaysWhichEngineWouldDo(t *testing.T) {
	s := newSpace(t)
	s.enforce("baseline")
	h := s.serveWith(fmt.Sprintf("build: {engine: buildkit, %s, %s}", engineSettings(t, spec.EngineBuildKit), engineSettings(t, spec.EngineKaniko)), "")
	h.failsToBuild("FROM BASE\nRUN true\n", "", fault.PodRefused, "violates PodSecurity", "enforce=privileged", "kaniko needs baseline")
	h.builds("FROM BASE\nRUN true\n", "engine: kaniko")
}

func TestAnEngineThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	for words, settings := range map[string]string{
		"no-such-flag":         fmt.Sprintf("buildkit: {image: %q, flags: [--no-such-flag]}", buildKitImage()),
		"build.kaniko.flags":   fmt.Sprintf("kaniko: {image: %q, flags: [--no-such-flag]}", kanikoImage()),
		"build.buildkit.image": fmt.Sprintf("buildkit: {image: %q}", busybox()),
	} {
		t.Run(words, func(t *testing.T) {
			newSpace(t).serveWith("build: {"+settings+"}", "").failsToBuild("FROM BASE\n", "", fault.EngineUnavailable, words)
		})
	}
}

func TestTheInitContainersFailureIsItsOwn(t *testing.T) {
	s := newSpace(t)
	s.create(`{apiVersion: v1, kind: Secret, metadata: {name: broken}, stringData: {.dockerconfigjson: %q}}`,
		fmt.Sprintf(`{"auths": {%q: {"auth": 1}}}`, os.Getenv("E2E_REGISTRY")))
	h := s.serveWith("build: {"+engineSettings(t, spec.EngineKaniko)+"}", "registrySecret: broken")
	h.failsToBuild("FROM BASE\n", "", fault.RegistryDenied, "Docker config")
	h.awaitNoBuild()
}

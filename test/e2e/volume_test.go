//go:build e2e

package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/fetchpod"
	"github.com/slipway-ml/slipway/internal/job"
	"github.com/slipway-ml/slipway/internal/source/s3/s3test"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

// holdSeeding applies a model whose download stops halfway until release, and returns its Job.
func (h *harness) holdSeeding(origin *rig.Origin, answer string) (held *batchv1.Job, release func()) {
	h.t.Helper()
	uri, release := origin.Put("/"+answer+"/weights.json", rig.Weights(h.t, answer)), origin.Hold()
	h.run(0, "apply", "--no-wait", "-f", h.file(service{model: "uri: " + uri}))
	testkit.Eventually(h.t, "the Job to download", func() error {
		if jobs := h.jobs(); origin.Held() == 0 || len(jobs) != 1 {
			return fmt.Errorf("%d Jobs", len(jobs))
		}
		return nil
	})
	return h.jobs()[0], release
}

func TestAnotherSeederAdoptsTheJob(t *testing.T) {
	h, _ := newSpace(t).withStore()
	origin := h.origin()
	held, release := h.holdSeeding(origin, "adopted")
	if pods := must(h.cluster.Pods(t.Context(), h.ref)); len(pods) > 0 {
		t.Errorf("the Job's pod %s counts as the service's", pods[0].Name)
	}
	if err := syscall.Kill(h.Info().PIDs["seeder"][0], syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	h.awaitLog("seed", "adopted Job "+held.Name)
	if jobs := h.jobs(); len(jobs) != 1 || jobs[0].UID != held.UID {
		t.Errorf("the Jobs are now %v", jobs)
	}
	release()
	h.answers(h.AwaitPhase("iris", api.PhaseReady, "-n", h.ref.Namespace), "adopted")
	if _, sent := origin.Downloads("/adopted/weights.json"); sent != len(rig.Weights(t, "adopted")) || len(h.jobs()) > 0 {
		t.Errorf("%d bytes were sent, and %d Jobs are left", sent, len(h.jobs()))
	}
}

func TestALostPodIsRetriedAndItsTreeRollsBackOffline(t *testing.T) {
	h, _ := newSpace(t).withStore()
	origin := h.origin()
	_, release := h.holdSeeding(origin, "first")
	if err := h.cluster.PodsIn(h.ref.Namespace).Delete(t.Context(), h.allPods()[0].Name, metav1.Preconditions{}); err != nil {
		t.Fatal(err)
	}
	h.awaitLog("seed", "attempt 1 failed")
	release()
	h.answers(h.AwaitPhase("iris", api.PhaseReady, "-n", h.ref.Namespace), "first")

	h.deploy(example, "setosa")
	origin.Set(rig.Off)
	h.answers(h.outcome(0, "rollback", "iris"), "first")
}

func TestAJobsFailureReachesApplyAndTheLogAndARetryRunsAnew(t *testing.T) {
	s := newSpace(t)
	s.restrict()
	h, store := s.withStore()
	origin := h.origin()
	uri := origin.Put("/weights.json", rig.Weights(t, "first"))
	contains(t, h.run(1, "apply", "-f", h.file(service{model: fmt.Sprintf("uri: %q, sha256: %s", uri, strings.Repeat("a", 64))})),
		string(fault.ChecksumMismatch), strings.Repeat("a", 64))
	contains(t, h.run(0, "logs", "iris", "--stage", "seed"), "made Job iris-seed-", strings.Repeat("a", 64))
	if len(trees(store)) > 0 || len(h.jobs()) > 0 {
		t.Errorf("left: the trees %v and %d Jobs", trees(store), len(h.jobs()))
	}

	origin.Set(rig.DownloadsFail)
	uri = origin.Put("/second/weights.json", rig.Weights(t, "second"))
	contains(t, h.run(1, "apply", "-f", h.file(service{model: "uri: " + uri, spec: "replicas: 0"})), string(fault.SourceUnavailable))
	origin.Set(rig.Healthy)
	if status := h.outcome(0, "replay", "iris"); status.Stages[events.StageSeed].State != api.StateSucceeded || len(trees(store)) != 1 {
		t.Errorf("replayed: %+v, with the trees %v", status, trees(store))
	}
}

func TestADigestLeftOverFromAnotherURIServesNothing(t *testing.T) {
	h, _ := newSpace(t).withStore()
	origin := h.origin()
	first := h.outcome(0, "apply", "-f", h.file(service{model: "uri: " + origin.Put("/1/weights.json", rig.Weights(t, "first")), spec: "replicas: 0"}))
	stale := fmt.Sprintf("uri: %q, digest: %q", origin.Put("/2/weights.json", rig.Weights(t, "second")), first.Models[0].Digest)
	if status := h.outcome(1, "apply", "-f", h.file(service{model: stale, spec: "replicas: 0"})); status.Reason != fault.ChecksumMismatch {
		t.Errorf("it ended in %+v", status)
	}
}

func TestASecretsEndpointIsFollowedAndARollbackNeedsNoSecret(t *testing.T) {
	s := newSpace(t)
	h, _ := s.withStore()
	secrets := h.cluster.Client.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(h.ref.Namespace)
	dropSecret := func() {
		if err := secrets.Delete(t.Context(), "keys", metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	file := h.file(service{model: "uri: " + s3test.URI("m") + ", secret: keys", spec: "replicas: 0"})
	for i := range 2 {
		// A mirror: the same object, so the same pin, at another endpoint.
		server := s3test.New(t, s3test.Options{})
		server.Put("m/weights.json", rig.Weights(t, "first"))
		s.kserveSecret("keys", expose(t, server.URL), s3test.AccessKey)
		if status := h.outcome(0, "apply", "-f", file); status.Revision != i+1 {
			t.Errorf("endpoint %d gave revision %d", i+1, status.Revision)
		}
		dropSecret()
	}
	h.deploy(example, "setosa")
	if status := h.outcome(0, "rollback", "iris", "--to", "1"); status.Stages[events.StageSeed].State != api.StateSucceeded {
		t.Errorf("the rollback ended in %+v", status)
	}
}

func TestAJobsProgressReachesApply(t *testing.T) {
	h, _ := newSpace(t).withStore()
	weights := rig.Weights(t, "slow")
	// A byte at a time keeps the Job reporting until apply, which is terse off a terminal, has shown it.
	shown := make(chan struct{})
	slow := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"slow"`)
		http.ServeContent(trickle{w, shown}, r, "", time.Time{}, bytes.NewReader(weights))
	}))
	cmd := h.Command(t.Context(), "apply", "-n", h.ref.Namespace, "-f", h.file(service{model: "uri: " + slow + "/weights.json", spec: "replicas: 0"}))
	progress := bufio.NewScanner(must(cmd.StderrPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	partly, seen := regexp.MustCompile(fmt.Sprintf(`seed +[1-9]\d* B / %d B`, len(weights))), false
	for progress.Scan() {
		if t.Log(progress.Text()); !seen && partly.MatchString(progress.Text()) {
			seen = true
			close(shown)
		}
	}
	if err := cmd.Wait(); err != nil || !seen {
		t.Errorf("apply ended in %v; it showed the Job's progress: %t", err, seen)
	}
}

// trickle sends a byte each quarter of a second until hurry is closed.
type trickle struct {
	http.ResponseWriter
	hurry chan struct{}
}

func (w trickle) Write(p []byte) (int, error) {
	for i := range p {
		select {
		case <-w.hurry:
		case <-time.After(250 * time.Millisecond):
		}
		if _, err := w.ResponseWriter.Write(p[i : i+1]); err != nil {
			return i, err
		}
		_ = http.NewResponseController(w.ResponseWriter).Flush()
	}
	return len(p), nil
}

func TestDeletedWhileSeedingLeavesNothing(t *testing.T) {
	h, store := newSpace(t).withStore()
	h.holdSeeding(h.origin(), "never")
	h.run(0, "delete", "iris")
	h.awaitEmpty()
	if len(h.objects()) > 0 || len(trees(store)) > 0 {
		t.Errorf("left: %v and the trees %v", h.objects(), trees(store))
	}
}

func TestDeletedWithTheStorageClassMissingLeavesNothing(t *testing.T) {
	h := newSpace(t).serve("store: {storageClass: absent}")
	h.run(0, "apply", "--no-wait", "-f", h.file(example))
	h.awaitLog("seed", `"absent" not found`)
	h.run(0, "delete", "iris")
	h.awaitEmpty()
	testkit.Eventually(t, "the claim to go", func() error {
		if claims := must(h.cluster.ClaimsIn(h.ref.Namespace).List(t.Context(), "")); len(claims) > 0 {
			return fmt.Errorf("%v", claims)
		}
		return nil
	})
}

func TestGCKeepsWhatIsNeededAndRemovesTheRest(t *testing.T) {
	h, store := newSpace(t).withStore()
	gc := func(args ...string) (all []string) {
		t.Helper()
		for _, c := range rig.Decode[[]api.Collected](t, h.run(0, append([]string{"gc", "-o", "json"}, args...)...).Stdout) {
			all = append(all, c.Trees...)
		}
		return all
	}
	if removed := gc(); len(removed) > 0 {
		t.Errorf("with no claim, gc removed %v", removed)
	}
	origin := h.origin()
	_, release := h.holdSeeding(origin, "kept")
	if result := h.Run("gc", "-n", h.ref.Namespace); result.Code != 1 || !strings.Contains(result.Stderr, "seeding is under way") {
		t.Errorf("gc beside seeding: %s", result)
	}
	release()
	kept := h.AwaitPhase("iris", api.PhaseReady, "-n", h.ref.Namespace)

	seedAndDelete := func(name string) (digest string) {
		uri := origin.Put("/"+name+"/weights.json", rig.Weights(t, name))
		status := h.outcome(0, "apply", "-f", h.file(service{name: name, model: "uri: " + uri, spec: "replicas: 0"}))
		h.run(0, "delete", name)
		return status.Models[0].Digest
	}
	unused, mounted := seedAndDelete("unused"), seedAndDelete("mounted")
	h.create(`{apiVersion: v1, kind: Pod, metadata: {name: by-hand}, spec: {schedulingGates: [{name: test}],
containers: [{name: c, image: %q, volumeMounts: [{name: v, mountPath: /m, subPath: %s}]}],
volumes: [{name: v, persistentVolumeClaim: {claimName: slipway-store}}]}}`, busybox(), fetchpod.TreePath(mounted))

	if would := gc("--dry-run"); !slices.Equal(would, []string{unused}) || len(trees(store)) != 3 {
		t.Errorf("a dry run named %v and left %v", would, trees(store))
	}
	// What a dead seeder left must not be adopted as a success after gc.
	h.create(`{apiVersion: batch/v1, kind: Job, metadata: {name: left, labels: {app.kubernetes.io/managed-by: slipway, slipway.dev/job: seed}},
spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: %q}]}}}}`, busybox())
	testkit.Eventually(t, "that Job to succeed", func() error {
		if left := h.jobs()[0]; job.Ending(left) == nil {
			return fmt.Errorf("%v", left.Status)
		}
		return nil
	})
	if removed := gc(); !slices.Equal(removed, []string{unused}) || len(trees(store)) != 2 || len(h.jobs()) > 0 {
		t.Errorf("gc removed %v, and left %v and %d Jobs", removed, trees(store), len(h.jobs()))
	}
	h.answers(kept, "kept")
}

func TestSeedingWaitsForGC(t *testing.T) {
	h, _ := newSpace(t).withStore()
	h.create(`{apiVersion: batch/v1, kind: Job, metadata: {name: slipway-gc, labels: {app.kubernetes.io/managed-by: slipway, slipway.dev/job: gc}},
spec: {template: {spec: {restartPolicy: Never, schedulingGates: [{name: test}], containers: [{name: c, image: %q}]}}}}`, busybox())
	h.run(0, "apply", "--no-wait", "-f", h.file(example))
	h.Await("iris", "to wait for gc", func(s api.Status) bool {
		seed := s.Stages[events.StageSeed]
		return seed.State == api.StateWaiting && strings.Contains(seed.Message, "slipway-gc")
	}, "-n", h.ref.Namespace)
	if jobs := h.jobs(); len(jobs) != 1 {
		t.Errorf("%d Jobs beside gc's", len(jobs)-1)
	}
	if err := h.cluster.JobsIn(h.ref.Namespace).Delete(t.Context(), "slipway-gc", metav1.Preconditions{}); err != nil {
		t.Fatal(err)
	}
	status := h.AwaitPhase("iris", api.PhaseReady, "-n", h.ref.Namespace)
	if attempts := status.Stages[events.StageSeed].Attempts; attempts != 1 {
		t.Errorf("waiting used attempts: %d", attempts)
	}
	h.answers(status, "setosa")
}

func TestAClaimTooSmallIsExpandedOrNamedWithTheBytesNeeded(t *testing.T) {
	s := newSpace(t)
	s.volume("100")
	s.claim("small")
	s.awaitBound("small")
	h := s.serve("store: {claim: small}")
	contains(t, h.run(1, "apply", "-f", h.file(example)),
		string(fault.NoSpace), fmt.Sprintf("(%d bytes)", len(rig.Weights(t, "setosa"))), "cannot be expanded")

	// The test does the driver's part of the expansion.
	s.CreateGlobal(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, provisioner: test/none, allowVolumeExpansion: true}`, s.ref.Namespace)
	h.run(0, "replay", "iris", "--no-wait")
	h.awaitLog("seed", "expanding the claim small to 1Gi")
	if asked := s.awaitBound("small").Spec.Resources.Requests.Storage().String(); asked != "1Gi" || len(h.jobs()) > 0 {
		t.Errorf("the claim asks for %s, and %d Jobs did not wait", asked, len(h.jobs()))
	}
	must(s.core("persistentvolumeclaims").Patch(t.Context(), "small", types.MergePatchType,
		[]byte(`{"status": {"capacity": {"storage": "1Gi"}}}`), metav1.PatchOptions{}, "status"))
	h.answers(h.AwaitPhase("iris", api.PhaseReady, "-n", h.ref.Namespace), "setosa")
}

func TestAFullFileSystemIsNamedWithTheBytesNeeded(t *testing.T) {
	s := newSpace(t)
	s.volume("2Pi")
	h := s.serve(fmt.Sprintf("store: {storageClass: %s}", s.ref.Namespace))
	// The model fits the claim on paper, so only the Job can find that it does not.
	huge := listen(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", `"huge"`)
		w.Header().Set("Content-Length", fmt.Sprint(1<<50))
	}))
	contains(t, h.run(1, "apply", "-f", h.file(service{model: "uri: " + huge + "/weights.json"})),
		string(fault.NoSpace), "made Job iris-seed-", "slipway-store has", " bytes)", "cannot be expanded")
}

func TestAClaimIsMountedAsItIs(t *testing.T) {
	h := newHarness(t)
	dir := h.volume("1Gi")
	if err := os.Chmod(filepath.Dir(rig.WriteFile(t, filepath.Join(dir, "iris", "v1", "weights.json"), rig.Weights(t, "by-hand"))), 0o755); err != nil {
		t.Fatal(err)
	}
	document := h.file(service{model: "uri: pvc://weights/iris/v1", spec: "rollout: {timeout: 8s}"})
	contains(t, h.run(1, "apply", "-f", document), "the claim "+h.ref.Namespace+"/weights does not exist")

	h.claim("weights")
	if status := h.deploy(service{model: "uri: pvc://weights/iris/v1"}, "by-hand"); status.Models[0].Verified != events.VerifiedNone {
		t.Errorf("models: %+v", status.Models)
	}
}

//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

var example = service{model: "uri: ./model"}

// archive is a tar of weights that give the answer, and the model's fields that check and unpack it.
func archive(t *testing.T, answer string) (data []byte, fields string) {
	var buffer bytes.Buffer
	w := tar.NewWriter(&buffer)
	if err := errors.Join(w.AddFS(fstest.MapFS{"weights.json": {Data: rig.Weights(t, answer), Mode: 0o644}}), w.Close()); err != nil {
		t.Fatal(err)
	}
	return buffer.Bytes(), fmt.Sprintf(`, unpack: true, sha256: "%x"`, sha256.Sum256(buffer.Bytes()))
}

func TestNewWeightsFromEachSourceBuildNoImage(t *testing.T) {
	h := newHarness(t)
	first := h.deploy(example, "setosa")
	if !strings.HasPrefix(first.Address, "http://iris."+h.ref.Namespace+".svc") || first.Stages[events.StageBuild].Cached {
		t.Errorf("first revision: %+v", first)
	}

	onDisk, unpackFile := archive(t, "from-file")
	onWeb, unpackWeb := archive(t, "from-web")
	for _, step := range [][2]string{
		{"from-file", "uri: file://" + rig.WriteFile(t, filepath.Join(t.TempDir(), "model.tar"), onDisk) + unpackFile},
		// Kubernetes would turn $(PORT) into a number and $$ into $.
		{"from-web", `uri: "` + h.origin().Put("/$(PORT)/$$/model.tar", onWeb) + `"` + unpackWeb},
	} {
		status := h.deploy(service{model: step[1]}, step[0])
		if status.Image != first.Image || !status.Stages[events.StageBuild].Cached {
			t.Errorf("weights %s built an image: %+v", step[0], status)
		}
	}
}

func TestWhatLeavesThePodAloneRestartsNothing(t *testing.T) {
	h := newHarness(t)
	h.deploy(example, "setosa")
	pods := h.pods()
	if again := h.deploy(example, "setosa"); again.Revision != 1 || h.pods() != pods {
		t.Errorf("the same document: revision %d, pods %s, were %s", again.Revision, h.pods(), pods)
	}
	moved := h.deploy(service{model: example.model, subdomain: "moved"}, "setosa")
	if moved.Revision != 2 || !strings.HasPrefix(moved.URL, "http://moved.") || h.pods() != pods {
		t.Errorf("a new route: revision %d at %s, pods %s, were %s", moved.Revision, moved.URL, h.pods(), pods)
	}

	h.Stop()
	h.startAnew()
	if adopted := h.deploy(example, "setosa"); adopted.Revision != 3 || h.pods() != pods {
		t.Errorf("a new record: revision %d, pods %s, were %s", adopted.Revision, h.pods(), pods)
	}
}

func TestAFailedRevisionLeavesTheEarlierOneServing(t *testing.T) {
	h := newHarness(t)
	good := h.deploy(example, "setosa")
	pods := h.pods()
	failed := func(revision int, reason fault.Reason) {
		t.Helper()
		status := h.outcome(0, "status", "iris")
		if status.Phase != api.PhaseFailed || status.Reason != reason || status.Revision != revision || status.ServingRevision != 1 {
			t.Errorf("status: %+v", status)
		}
		h.answers(good, "setosa")
		testkit.Eventually(t, "the failed pod to be taken down", func() error {
			if now := h.pods(); now != pods {
				return fmt.Errorf("pods %s, were %s", now, pods)
			}
			return nil
		})
	}

	rig.WriteFile(t, filepath.Join(h.example, "model", "weights.json"), "not weights")
	contains(t, h.run(1, "apply", "-f", h.file(service{model: example.model, subdomain: "moved"})), "CrashLoop", "bad weights in")
	failed(2, fault.CrashLoop)

	// Only the pod reads these bytes, so the cause has to come from its init container.
	uri := h.origin().Put("/weights.json", rig.Weights(t, "other"))
	h.run(1, "apply", "-f", h.file(service{model: fmt.Sprintf("uri: %q, sha256: %s", uri, strings.Repeat("a", 64))}))
	failed(3, fault.ChecksumMismatch)
}

func TestRollbackChecksTheOriginBeforeItTouchesAPod(t *testing.T) {
	h := newHarness(t)
	origin := h.origin()
	h.deploy(service{model: "uri: " + origin.Put("/weights.json", rig.Weights(t, "first"))}, "first")
	second := h.deploy(example, "setosa")
	generation := h.objects()[cluster.Deployments].GetGeneration()

	origin.Set(rig.Off)
	contains(t, h.run(1, "rollback", "iris"), string(fault.SourceUnavailable))
	if now := h.objects()[cluster.Deployments].GetGeneration(); now != generation {
		t.Errorf("the Deployment went from generation %d to %d", generation, now)
	}
	h.answers(second, "setosa")

	origin.Set(rig.Healthy)
	h.answers(h.outcome(0, "rollback", "iris", "--to", "1"), "first")
}

func TestARolloutSurvivesKill9(t *testing.T) {
	h := newHarness(t)
	first := h.deploy(example, "setosa")

	// The gate holds the new pod, and so the rollout, until the test lifts it.
	rig.WriteFile(t, filepath.Join(h.example, "model", "weights.json"), rig.Weights(t, "after"))
	h.run(0, "apply", "--no-wait", "-f", h.file(service{model: example.model, pod: "schedulingGates: [{name: test}]"}))
	var gated string
	testkit.Eventually(t, "the new pod", func() error {
		for _, pod := range must(h.cluster.Pods(t.Context(), h.ref)) {
			if len(pod.Spec.SchedulingGates) > 0 {
				gated = pod.Name
				return nil
			}
		}
		return fmt.Errorf("pods %s", h.pods())
	})
	h.KillAll()
	h.answers(first, "setosa")

	h.Restart()
	if status := h.outcome(0, "status", "iris"); status.Phase != api.PhaseProgressing || status.ServingRevision != 1 {
		t.Errorf("while the pod is held: %+v", status)
	}
	must(h.cluster.Client.Dynamic.Resource(cluster.Pods).Namespace(h.ref.Namespace).
		Patch(t.Context(), gated, types.MergePatchType, []byte(`{"spec":{"schedulingGates":null}}`), metav1.PatchOptions{}))
	status := h.AwaitPhase("iris", api.PhaseReady, "-n", h.ref.Namespace)
	if status.Revision != 2 || status.URL != first.URL {
		t.Errorf("status: %+v", status)
	}
	h.answers(status, "after")
}

func TestDeleteLeavesNothingAndTheNameCanBeUsedAgain(t *testing.T) {
	h := newHarness(t)
	h.deploy(example, "setosa")
	contains(t, h.run(0, "logs", "iris"), "serving iris [setosa")

	h.run(0, "delete", "iris")
	if objects, pods := h.objects(), must(h.cluster.Pods(t.Context(), h.ref)); len(objects)+len(pods) > 0 {
		t.Errorf("left: %v and %d pods", objects, len(pods))
	}
	if again := h.deploy(example, "setosa"); again.Revision != 2 {
		t.Errorf("made again as revision %d", again.Revision)
	}
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	h := newHarness(t)
	absent := h.ref.Namespace + "-absent"
	contains(t, h.Exits(1, "apply", "-f", h.file(example), "-n", absent), "kubectl create namespace "+absent)
	contains(t, h.Exits(2, "apply", "-f", h.file(example), "-n", "slipway-system"), "kubernetes.namespace")
}

func TestARevisionThatNeverRanIsNotCalledReady(t *testing.T) {
	h := newHarness(t)
	h.deploy(example, "setosa")
	deployments := h.cluster.Client.Dynamic.Resource(cluster.Deployments).Namespace(h.ref.Namespace)
	must(deployments.Patch(t.Context(), "iris", types.MergePatchType, []byte(`{"spec": {"replicas": 0}}`), metav1.PatchOptions{}))
	if status := h.outcome(0, "set", "iris", "--env", "A=b"); status.Phase != api.PhaseStopped || !status.ReadyAt.IsZero() {
		t.Errorf("with no pods, the revision ended in %+v", status)
	}
	must(deployments.Patch(t.Context(), "iris", types.MergePatchType, []byte(`{"spec": {"replicas": 1}}`), metav1.PatchOptions{}))
	h.AwaitPhase("iris", api.PhaseReady, "-n", h.ref.Namespace)
}

func TestANewRecordTakesOverWhatTheClusterHolds(t *testing.T) {
	h := newHarness(t)
	h.deploy(example, "setosa")
	forget := func() {
		h.Stop()
		h.startAnew()
	}
	forget()
	if status := h.deploy(example, "setosa"); status.Revision != 2 {
		t.Errorf("the cluster held revision 1, and the next is %d", status.Revision)
	}
	forget()
	h.run(0, "delete", "iris")
	if left := h.objects().Owned(h.ref); len(left) > 0 || h.pods() != "" {
		t.Errorf("the deletion left %d objects and the pods %q", len(left), h.pods())
	}
}

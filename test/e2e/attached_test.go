//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source/s3/s3test"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/test/rig"
)

func TestFiftyAttachedModelsOutliveTheirPods(t *testing.T) {
	h := newHarness(t).startHost()
	pods := h.pods()
	models := h.attachAll(1, 50)
	var urls []string
	for _, model := range models {
		h.gives(model, model)
		urls = append(urls, h.urlOf(model))
	}
	if now := h.pods(); now != pods {
		t.Errorf("the pods were %s, and are %s", pods, now)
	}
	if got := h.outcome(0, "status", "attachedmodel/m50"); got.Attached.Loaded != 2 || !strings.HasSuffix(got.URL, "/v2/models/m50/infer") {
		t.Errorf("the status is %+v, with %+v", got, got.Attached)
	}

	load := rig.StartLoadOn(t, h.routeTo, urls...)
	load.Await(50)
	gone := h.allPods()[0].Name
	if err := h.cluster.PodsIn(h.ref.Namespace).Delete(t.Context(), gone, metav1.Preconditions{}); err != nil {
		t.Fatal(err)
	}
	h.outcome(0, "scale", "iris", "3")
	load.Await(50)
	h.outcome(0, "apply", "-f", h.hostFile(2, "env: [{name: ROUND, value: two}]"))
	load.Await(50)

	h.attach(0, h.giving("m1", "newer"))
	h.gives("m1", "newer")
	bad := attachment("m1", "uri: "+h.weights.Put("/bad/weights.json", []byte("not weights")))
	if failed := h.attach(1, bad); failed.Reason != fault.LoadFailed || failed.ServingRevision != 2 {
		t.Errorf("bad weights gave %+v", failed)
	}
	h.gives("m1", "newer")
	load.Await(50)

	result := load.Stop()
	t.Logf("%d requests", result.Sent)
	if len(result.Failures) > 0 {
		t.Errorf("%d of %d requests failed: %v", len(result.Failures), result.Sent, result.Failures)
	}
	if len(result.Answers) != len(models)+1 {
		t.Errorf("50 models, one with new weights, have answered %v", result.Answers)
	}
	contains(t, h.run(2, "delete", "iris"), "m1", "--cascade")
	h.deleteAll()
}

func TestAHostKeepsItsModelsFromCrashesAndCallers(t *testing.T) {
	h := newHarness(t).startHost()
	models := h.attachAll(1, 3)

	for _, path := range []string{"/v2/repository/models/m1/unload", "/v2/repository/models/m1/load"} {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, h.route+path, strings.NewReader("{}")))
		request.Host = h.routeTo
		if code := h.codeOf(http.DefaultClient, request); code != http.StatusForbidden {
			t.Errorf("%s through the route gives %d", path, code)
		}
	}
	h.gives("m1", "m1")

	pod := h.allPods()[0]
	must(h.core("pods").Patch(t.Context(), pod.Name, types.StrategicMergePatchType, fmt.Appendf(nil,
		`{"spec": {"ephemeralContainers": [{"name": "crash", "image": %q, "targetContainerName": "server", "command": ["kill", "1"], "securityContext": {"runAsUser": 1234}}]}}`,
		busybox()), metav1.PatchOptions{}, "ephemeralcontainers"))
	testkit.Eventually(t, "the new server to have its models", func() error {
		if pod = must(h.cluster.PodsIn(pod.Namespace).Get(t.Context(), pod.Name)); cluster.ServerStatus(pod).RestartCount == 0 {
			return fmt.Errorf("it has not restarted: %+v", pod.Status.EphemeralContainerStatuses)
		}
		if i := slices.IndexFunc(models, func(model string) bool { return !h.holds(pod, model) }); i >= 0 {
			return fmt.Errorf("it lacks %s", models[i])
		}
		return nil
	})

	h.run(0, "delete", "attachedmodel/m2")
	for _, pod := range h.allPods() {
		if h.holds(pod, "m2") || !h.holds(pod, "m3") {
			t.Errorf("%s has m2, or lacks m3", pod.Name)
		}
	}

	// This server looks for its models where there are none.
	failed := h.outcome(1, "apply", "-f", h.hostFile(2, "env: [{name: MODEL_REPOSITORY, value: /app}]"))
	if failed.Reason != fault.LoadFailed || !strings.Contains(failed.Message, "cannot load the attached model m") {
		t.Errorf("a server that loads nothing gave %+v", failed)
	}
	h.gives("m3", "m3")

	h.outcome(0, "apply", "-f", h.hostFile(2, "env: [{name: ROUND, value: two}]\n  rollout: {canary: {percent: 50}}"))
	if status := h.attach(0, h.giving("late", "late")); status.Attached.Loaded != 3 {
		t.Errorf("two replicas and a canary give %+v", status.Attached)
	}
	for range 10 {
		h.gives("late", "late")
	}
}

func TestAnUnboundClaimStaysForAHost(t *testing.T) {
	s := newSpace(t)
	h := &hosting{harness: s.serve("store: {storageClass: " + s.ref.Namespace + ", size: 1Gi}")}
	claims := func() int { return len(must(s.cluster.ClaimsIn(s.ref.Namespace).List(t.Context(), ""))) }
	h.outcome(0, "apply", "-f", h.hostFile(0, ""))
	h.outcome(0, "apply", "-f", h.file(service{name: "other", model: "uri: ./model, delivery: init", spec: "replicas: 0"}))
	if h.run(0, "delete", "other"); claims() != 1 {
		t.Error("the host has no claim")
	}
	if h.run(0, "delete", "iris"); claims() != 0 {
		t.Error("the claim is left")
	}
}

// holds asks the pod's server itself.
func (h *hosting) holds(pod *corev1.Pod, model string) bool {
	client, base := h.cluster.Client.PodProxy(pod.Namespace, pod.Name, int(pod.Spec.Containers[0].Ports[0].ContainerPort))
	return h.codeOf(client, must(http.NewRequestWithContext(h.t.Context(), http.MethodGet, base+"/v2/models/"+model+"/ready", nil))) == http.StatusOK
}

func (h *hosting) codeOf(client *http.Client, request *http.Request) int {
	response, err := client.Do(request)
	if err != nil {
		h.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestPrivateModelsAttachInARestrictedNamespace(t *testing.T) {
	t.Parallel()
	for _, delivery := range []string{"image", "volume"} {
		t.Run(delivery, func(t *testing.T) {
			s := newSpace(t)
			s.restrict()
			var h *hosting
			var store string
			if delivery == "volume" {
				plain, dir := s.withStore()
				h, store = plain.startHost(), dir
			} else {
				h = s.serve("").startHost()
			}
			pods := h.pods()
			server := s3test.New(t, s3test.Options{})
			server.Put("iris/weights.json", rig.Weights(t, "private"))
			h.kserveSecret("keys", expose(t, server.URL), s3test.AccessKey)
			if status := h.attach(0, attachment("private", "secret: keys, uri: "+s3test.URI("iris"))); status.Phase != api.PhaseReady || h.pods() != pods {
				t.Errorf("the pods were %s, and are %s after %+v", pods, h.pods(), status)
			}
			h.gives("private", "private")
			h.neverShows(s3test.SecretKey)

			if store != "" {
				if h.run(0, "gc"); len(trees(store)) != 1 {
					t.Errorf("gc has left the trees %v", trees(store))
				}
			}
			h.outcome(0, "restart", "iris")
			h.gives("private", "private")
			h.deleteAll()
			if store != "" {
				if h.run(0, "gc"); len(trees(store)) != 0 {
					t.Errorf("gc has left the trees %v", trees(store))
				}
			}
		})
	}
}

// BenchmarkAttach gives the median time from `slipway apply` to the first answer, for the 5th model of a host and for the 500th. Run it with -benchtime 1x.
func BenchmarkAttach(b *testing.B) {
	h, held := openSpace(b).serve("").startHost(), 0
	for _, nth := range []int{5, 500} {
		for held < nth-1 {
			held += len(h.attachAll(held+1, min(held+50, nth-1)))
		}
		var times []time.Duration
		for i := range 5 {
			name := fmt.Sprintf("timed-%d-%d", nth, i)
			file, began := h.modelsFile(h.giving(name, name)), time.Now()
			h.run(0, "apply", "-f", file)
			if got, err := rig.Infer(h.urlOf(name), h.routeTo); got != name {
				b.Fatalf("%s predicts %q (error: %v)", name, got, err)
			}
			times = append(times, time.Since(began))
			h.run(0, "delete", "attachedmodel/"+name)
		}
		slices.Sort(times)
		b.Logf("model %d: %v", nth, times)
		b.ReportMetric(float64(times[len(times)/2].Milliseconds()), fmt.Sprintf("ms/%dth", nth))
	}
	b.ReportMetric(0, "ns/op")
}

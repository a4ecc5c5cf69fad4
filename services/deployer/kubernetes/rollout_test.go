package kubernetes

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func runningSince(ago time.Duration) corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(noon.Add(-ago))}}
}

func readyPod(template string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "p", Annotations: map[string]string{annotationTemplate: template}},
		Status: corev1.PodStatus{
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: "server", Ready: true, State: runningSince(time.Hour)}},
		},
	}
}

func terminatingFor(ago time.Duration, pod *corev1.Pod) *corev1.Pod {
	pod.DeletionGracePeriodSeconds = new(int64(30))
	pod.DeletionTimestamp = new(metav1.NewTime(noon.Add(30*time.Second - ago)))
	return pod
}

func settledRollout() rollout {
	return rollout{template: "new", fresh: true, pods: []*corev1.Pod{readyPod("new")}, deployment: &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Generation: 2},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(1))},
		Status:     appsv1.DeploymentStatus{ObservedGeneration: 2, Replicas: 1, UpdatedReplicas: 1, AvailableReplicas: 1},
	}}
}

func TestReadyOnlyWhenThisRevisionAloneAnswers(t *testing.T) {
	also := func(pod *corev1.Pod) func(*rollout) { return func(r *rollout) { r.pods = append(r.pods, pod) } }
	evicted := readyPod("old")
	evicted.Status.Phase = corev1.PodFailed
	for _, c := range []struct {
		name    string
		edit    func(*rollout)
		ready   bool
		recheck time.Duration
	}{
		{"settled", func(*rollout) {}, true, 0},
		{"the status is of an earlier spec", func(r *rollout) { r.deployment.Generation++ }, false, 0},
		{"the available pod is an old one", func(r *rollout) { r.pods[0] = readyPod("old") }, false, 0},
		{"the status lags behind a pod", func(r *rollout) { r.pods[0].Status.Conditions = nil }, false, 0},
		{"an old replica is still wanted", func(r *rollout) { r.deployment.Status.Replicas++ }, false, 0},
		{"an old pod runs", also(readyPod("old")), false, 0},
		{"an old pod drains", also(terminatingFor(2*time.Second, readyPod("old"))), false, 4 * time.Second},
		{"an old pod has drained", also(terminatingFor(6*time.Second, readyPod("old"))), true, 0},
		{"an old pod was evicted", also(evicted), true, 0},
		{"a pod of a stopped service is still listed", func(r *rollout) {
			r.deployment.Spec.Replicas, r.deployment.Status = new(int32(0)), appsv1.DeploymentStatus{ObservedGeneration: 2}
			terminatingFor(time.Minute, r.pods[0]).Status.Phase = corev1.PodSucceeded
		}, false, 0},
		{"a pod of this revision drains", also(terminatingFor(0, readyPod("new"))), true, 0},
	} {
		r := settledRollout()
		c.edit(&r)
		if got := r.report(noon); got.Ready != c.ready || got.Recheck != c.recheck {
			t.Errorf("%s: %+v", c.name, got)
		}
	}
}

func TestFindings(t *testing.T) {
	crashed := func(restarts int32, reason, message string) corev1.ContainerStatus {
		return corev1.ContainerStatus{
			RestartCount:         restarts,
			State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
			LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: reason, Message: message}},
		}
	}
	const transient, permanent = fault.KindTransient, fault.KindPermanent
	for _, c := range []struct {
		name         string
		status       corev1.ContainerStatus
		init, served bool
		kind         fault.Kind
		reason       fault.Reason
		log          []string
	}{
		{name: "starting", status: corev1.ContainerStatus{State: runningSince(time.Second)}},
		{name: "a long fetch", status: corev1.ContainerStatus{State: runningSince(time.Hour)}, init: true},
		{name: "unready", status: corev1.ContainerStatus{State: runningSince(time.Minute)}, kind: transient, reason: fault.ProbeFailing},
		{name: "two crashes", status: crashed(1, "Error", "a\nb\n"), kind: transient, reason: fault.CrashLoop, log: []string{"a", "b"}},
		{name: "three crashes", status: crashed(2, "Error", ""), kind: permanent, reason: fault.CrashLoop},
		{name: "crashes of a pod that served", status: crashed(9, "Error", ""), served: true, kind: transient, reason: fault.CrashLoop},
		{name: "out of memory", status: crashed(2, "OOMKilled", ""), kind: permanent, reason: fault.OutOfMemory},
		{name: "an outage", status: crashed(9, "Error", `{"reason":"SourceUnavailable"}`), init: true, kind: transient, reason: fault.SourceUnavailable},
		{name: "wrong bytes", status: crashed(0, "Error", `{"reason":"ChecksumMismatch","permanent":true}`), init: true, kind: permanent, reason: fault.ChecksumMismatch},
		{name: "a fetch with no report", status: crashed(2, "Error", "panic"), init: true, kind: permanent, reason: fault.CrashLoop, log: []string{"panic"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := settledRollout()
			r.fresh = !c.served
			pod := r.pods[0]
			pod.Status = corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{c.status}}
			if c.init {
				pod.Spec.InitContainers = []corev1.Container{{Name: c.status.Name}}
				pod.Status = corev1.PodStatus{InitContainerStatuses: pod.Status.ContainerStatuses}
			}
			found := r.finding(noon)
			if (found.problem == nil) != (c.reason == "") || !slices.Equal(found.log, c.log) {
				t.Fatalf("found %+v", found)
			}
			if found.problem != nil {
				wantFault(t, found.problem, c.kind, c.reason)
			}
			pod.Annotations[annotationTemplate] = "old"
			if found := r.finding(noon); found.problem != nil {
				t.Errorf("blamed for another revision's pod: %v", found.problem)
			}
		})
	}
}

func TestGatewayCheckTellsTheGatewayFromTheServer(t *testing.T) {
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Host == "no-endpoints.test":
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.Host == "no-backend.test":
			w.WriteHeader(http.StatusInternalServerError)
		case r.Host == "own-404.test":
			w.WriteHeader(http.StatusNotFound)
			_, _ = io.WriteString(w, `{"detail":"Not Found"}`)
		case r.Host != "routed.test" || r.URL.Path != "/v2/ready":
			http.NotFound(w, r)
		}
	}))
	defer gateway.Close()
	check, address := newGatewayCheck(), gateway.Listener.Addr().String()
	for _, c := range []struct {
		route     revision.Route
		readyPath string
		lags      bool
	}{
		{revision.Route{Host: "routed.test", Path: "/"}, "/v2/ready", false},
		{revision.Route{Host: "routed.test", Path: "/v2"}, "/v2/ready", false},
		{revision.Route{Host: "own-404.test", Path: "/"}, "", false},
		{revision.Route{Host: "own-404.test", Path: "/v2"}, "/v2ready", false},
		{revision.Route{Host: "no-endpoints.test", Path: "/"}, "", true},
		{revision.Route{Kind: spec.RouteHTTPRoute, Host: "no-backend.test", Path: "/"}, "", true},
		{revision.Route{Kind: spec.RouteIngress, Host: "no-backend.test", Path: "/"}, "", false},
		{revision.Route{Host: "unknown.test", Path: "/"}, "", true},
		{revision.Route{Host: "unknown.test", Path: "/"}, "/v2/ready", true},
	} {
		if got := check.lags(t.Context(), address, c.route, c.readyPath); got != c.lags {
			t.Errorf("%+v: lags = %v", c, got)
		}
	}
}

func TestGatewayCheckGivesEachRolloutItsOwnPatience(t *testing.T) {
	check, ref, late := newGatewayCheck(), events.ModelService("a", "b"), noon.Add(gatewayPatience)
	first, second := revision.Order{Newest: 1}, revision.Order{Newest: 2}
	got := []bool{check.patient(ref, first, noon), check.patient(ref, first, late), check.patient(ref, second, late)}
	if !slices.Equal(got, []bool{true, false, true}) {
		t.Errorf("patient: %v", got)
	}
}

package kubernetes

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ml/slipway/internal/fault"
)

func TestAPodsStatusBecomesASentence(t *testing.T) {
	const (
		sinceLongAgo = `state: {running: {startedAt: "2026-01-01T12:00:00Z"}}`
		loading      = `{name: server, ` + sinceLongAgo + `}`
		smokeFailed  = `{name: slipway-smoke, state: {terminated: {exitCode: 1, message: '{"reason":"SmokeFailed","message":"POST /infer got 500"}'}}}`
		native       = `initContainers: [{name: slipway-smoke, restartPolicy: Always}, {name: proxy, restartPolicy: Always}]`
	)
	for _, c := range []struct {
		name, spec, status string
		served, permanent  bool
		reason             fault.Reason
		text               string
	}{
		{
			name: "crash", status: `containerStatuses: [{name: server, state: {terminated: {exitCode: 2, message: "a\nb\nc\nd\n"}}}]`,
			reason: fault.CrashLoop, text: `container server of pod p exited with status 2, and its log ends "b | c | d"; `,
		},
		{
			name: "memory", spec: `containers: [{name: server, resources: {limits: {memory: 32Mi}}}]`,
			status: `containerStatuses: [{name: server, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]`,
			reason: fault.OutOfMemory, text: "at its limit of 32Mi; raise spec.resources.limits.memory",
		},
		{name: "smoke", status: `containerStatuses: [` + loading + `, ` + smokeFailed + `]`, permanent: true, reason: fault.SmokeFailed, text: "got 500"},
		{name: "native smoke", spec: native, status: `initContainerStatuses: [` + smokeFailed + `]`, permanent: true, reason: fault.SmokeFailed},
		{name: "smoke of a revision that served", status: `containerStatuses: [` + smokeFailed + `]`, served: true, reason: fault.SmokeFailed},
		{
			name: "smoke waits for the server", spec: native, reason: fault.ProbeFailing, text: "container server",
			status: `initContainerStatuses: [{name: slipway-smoke, ` + sinceLongAgo + `}], containerStatuses: [` + loading + `]`,
		},
		{
			name: "a sidecar's crash outweighs a probe", spec: native, reason: fault.CrashLoop, text: "spec.sidecars",
			status: `initContainerStatuses: [{name: proxy, state: {terminated: {exitCode: 0}}}], containerStatuses: [` + loading + `]`,
		},
		{name: "an added replica loads", status: `containerStatuses: [` + loading + `]`, served: true},
		{
			name: "a replica stops answering", served: true, reason: fault.ProbeFailing,
			status: `conditions: [{type: Ready, status: "False", lastTransitionTime: "2026-01-01T12:04:00Z"}], containerStatuses: [` + loading + `]`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			pod, answering := &corev1.Pod{}, &corev1.Pod{}
			if err := yaml.Unmarshal([]byte(`{metadata: {name: p}, spec: {`+c.spec+`}, status: {`+c.status+`}}`), pod); err != nil {
				t.Fatal(err)
			}
			answering.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			got := rollout{deployment: &appsv1.Deployment{}, pods: []*corev1.Pod{answering, pod}, fresh: !c.served}.finding(time.Date(2026, 1, 1, 12, 5, 0, 0, time.UTC)).problem
			if got == nil && c.reason == "" {
				return
			}
			if got == nil || got.Reason != c.reason || (got.Kind == fault.KindPermanent) != c.permanent || !strings.Contains(got.Error(), c.text) {
				t.Errorf("got %#v: %v", got, got)
			}
		})
	}
}

func TestAFailingProbeSaysWhatItGot(t *testing.T) {
	for event, want := range map[string]string{
		"Readiness probe failed: HTTP probe failed with statuscode: 503":                                              "(status 503); unless it is still loading, check spec.readyPath",
		`Startup probe failed: Get "http://10.0.0.5:8080/ready": dial tcp 10.0.0.5:8080: connect: connection refused`: "(connection refused); unless it is still loading, check spec.port",
		"Readiness probe failed: dial tcp 10.0.0.5:8080: i/o timeout":                                                 "(i/o timeout); ",
		"": "fails its probe; ",
	} {
		if got := probeFailing(&corev1.Pod{}, "server", event).Error(); !strings.Contains(got, want) {
			t.Errorf("%q became %q", event, got)
		}
	}
}

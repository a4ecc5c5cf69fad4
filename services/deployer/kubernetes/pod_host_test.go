package kubernetes

import (
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/multimodel"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

func TestAHostsTrafficGoesToItsAgentOnAFreePort(t *testing.T) {
	const rest = `port: 61180, podTemplate: {spec: {containers: [{name: other, image: x, ports: [{containerPort: 61182}]}]}}`
	template := must(renderPod(sampleWith(t, "multiModel: {protocol: v2}, "+rest)))
	server := template.Spec.Containers[0]
	wantYAML(t, "ports", server.Ports, "[{containerPort: 61180, protocol: TCP}, {name: http, containerPort: 61181, protocol: TCP}]")
	wantYAML(t, "probe", server.ReadinessProbe.HTTPGet, "{path: /ready, port: 61180}")
	if port := controlPort(&corev1.Pod{Spec: template.Spec}); port != 61183 {
		t.Errorf("the agent is asked on port %d", port)
	}
	for _, field := range []string{"memory", "reserve"} {
		if other := must(renderPod(sampleWith(t, "multiModel: {protocol: v2, "+field+": 1Gi}, "+rest))); other.Annotations[annotationTemplate] != template.Annotations[annotationTemplate] {
			t.Errorf("multiModel.%s would restart the pods", field)
		}
	}
}

func TestKServesAgentGetsItsFlagsAndFiles(t *testing.T) {
	const host = "multiModel: {protocol: kserve-agent}, sidecars: [{name: agent, image: agent}]"
	puller := cluster.Container(&corev1.Pod{Spec: must(renderPod(sampleWith(t, host))).Spec}, "agent")
	wantYAML(t, "mounts", puller.VolumeMounts, "[{name: slipway-attached, mountPath: /var/run/slipway/attached}, {name: slipway-model-config, mountPath: /mnt/configs}]")
	if !slices.Contains(puller.Args, "--enable-puller") {
		t.Errorf("its arguments are %q", puller.Args)
	}
	_, err := renderPod(sampleWith(t, host+", volumes: [{name: own, emptyDir: {}}], volumeMounts: [{name: own, mountPath: /mnt/configs}]"))
	wantFault(t, err, fault.KindPermanent, fault.InvalidDocument, "/mnt/configs")
}

func TestAModelThatHoldsAPodBackIsNamed(t *testing.T) {
	var pod corev1.Pod
	if err := yaml.UnmarshalStrict([]byte(`{metadata: {name: new}, spec: {initContainers: [{name: slipway-agent, restartPolicy: Always}]}, status: {
initContainerStatuses: [{name: slipway-agent, state: {running: {startedAt: "2026-01-01T12:00:00Z"}}}], containerStatuses: [{name: server, ready: true}]}}`), &pod); err != nil {
		t.Fatal(err)
	}
	with := func(state multimodel.State) *multimodel.Status {
		return &multimodel.Status{Unsettled: map[string]multimodel.Result{"m1": {State: state, Message: "no room"}}}
	}
	for _, c := range []struct {
		own, serving *multimodel.Status
		kind         fault.Kind
		reason       fault.Reason
	}{
		{with(multimodel.Loading), &multimodel.Status{}, fault.KindTransient, fault.ProbeFailing},
		{with(multimodel.Failed), &multimodel.Status{}, fault.KindPermanent, fault.LoadFailed},
		// The serving revision does not have it either.
		{with(multimodel.Failed), with(multimodel.Loading), fault.KindTransient, fault.LoadFailed},
	} {
		r := rollout{deployment: &appsv1.Deployment{}, pods: []*corev1.Pod{&pod}, fresh: true, replicas: []target.Replica{
			{Name: "new", Status: c.own}, {Name: "old", Serving: true, Status: c.serving},
		}}
		problem := r.finding(time.Date(2026, 1, 1, 12, 1, 0, 0, time.UTC)).problem
		if problem == nil || problem.Kind != c.kind || problem.Reason != c.reason || !strings.Contains(problem.Error(), "model m1: no room") {
			t.Errorf("%v beside %v gives %#v", c.own, c.serving, problem)
		}
	}
}

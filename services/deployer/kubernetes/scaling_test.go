package kubernetes

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func TestReplicasAreWrittenOnlyWhenAskedAnew(t *testing.T) {
	scaled := func(step int, stopped bool) revision.Running {
		return revision.Running{Scale: &revision.Scale{Replicas: 3, InPlaceOf: 2, Step: step}, Stopped: stopped}
	}
	auto := &spec.Autoscaling{MinReplicas: new(int32(4)), MaxReplicas: 8}
	var live *appsv1.Deployment
	for _, step := range []struct {
		name string
		// others is what someone else scales to first, if not 0.
		others  int32
		running revision.Running
		auto    *spec.Autoscaling
		want    int32
	}{
		{name: "the document's", want: 2},
		{name: "kubectl scale", others: 5, want: 5},
		{name: "stop", running: revision.Running{Stopped: true}},
		{name: "scaled while stopped", others: 1, running: revision.Running{Stopped: true}},
		{name: "start", want: 5},
		{name: "scale", running: scaled(1, false), want: 3},
		{name: "kubectl scale after that", others: 6, running: scaled(1, false), want: 6},
		{name: "the same scale again, while stopped", running: scaled(2, true)},
		{name: "start after that", running: scaled(2, false), want: 3},
		{name: "an autoscaler's least", auto: auto, want: 4},
		{name: "an autoscaler's choice", others: 7, auto: auto, want: 7},
		{name: "stop with an autoscaler", auto: auto, running: revision.Running{Stopped: true}},
		{name: "start with an autoscaler", auto: auto, want: 7},
		{name: "no autoscaler", want: 2},
	} {
		if step.others > 0 {
			live.Spec.Replicas = &step.others
		}
		rev := sample()
		rev.Document.Spec.Autoscaling = step.auto
		m := must(render(rev, revision.Order{}))
		want := m.stable()
		m.scale(want, live, step.running)
		if live = want; *live.Spec.Replicas != step.want {
			t.Fatalf("%s: %d replicas, want %d", step.name, *live.Spec.Replicas, step.want)
		}
	}
}

func TestAutoscalingNeedsSomethingToScaleBy(t *testing.T) {
	rev := sample()
	rev.Document.Spec.Autoscaling = &spec.Autoscaling{MaxReplicas: 3}
	_, err := Render(rev)
	wantFault(t, err, fault.KindPermanent, fault.InvalidDocument, "spec.resources.requests.cpu", "spec.autoscaling.metrics")

	rev.Document.Spec.Resources = &corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("1")}}
	if !slices.ContainsFunc(must(Render(rev)), func(o *kube.Object) bool { return o.Resource == cluster.Autoscalers }) {
		t.Error("there is no autoscaler")
	}
}

func TestCanaryReplicas(t *testing.T) {
	for _, c := range [][3]int32{{0, 20, 0}, {1, 1, 1}, {5, 20, 1}, {6, 20, 2}, {10, 99, 10}} {
		if got := canaryReplicas(c[0], int(c[1])); got != c[2] {
			t.Errorf("%d%% of %d: %d, want %d", c[1], c[0], got, c[2])
		}
	}
}

func TestNamesOfLookAlikeServicesAreValidAndDistinct(t *testing.T) {
	long, seen := strings.Repeat("n", 60), map[string]bool{}
	for _, name := range []string{"a", "a-canary", "a-stable", "a-splitter", "7", long, long[1:] + "m"} {
		ref := events.ModelService(strings.Repeat("s", 40), name)
		rev := &revision.Revision{Ref: ref}
		for _, object := range []string{cluster.ObjectName(ref), canaryName(rev), stableName(rev), splitterName(rev)} {
			if problems := validation.IsDNS1035Label(object); len(problems) > 0 || seen[object] {
				t.Errorf("%s of %s is taken or invalid: %v", object, name, problems)
			}
			seen[object] = true
		}
	}
}

func TestEachPartSelectsOnlyItsOwnPods(t *testing.T) {
	rev := sample()
	rev.Document.Metadata.Labels["slipway.dev/namespace"] = "team-b"
	m := must(render(rev, revision.Order{}))
	deployments := []*appsv1.Deployment{m.stable(), m.deployment("canary", podset.Canary, m.pod), must(m.splitter(20))}
	for i, a := range deployments {
		for j, b := range deployments {
			if selects := must(metav1.LabelSelectorAsSelector(a.Spec.Selector)).Matches(labels.Set(b.Spec.Template.Labels)); selects != (i == j) {
				t.Errorf("%s selects the pods of %s: %v", a.Name, b.Name, selects)
			}
		}
		for _, meta := range []*metav1.ObjectMeta{&a.ObjectMeta, {Namespace: a.Namespace, Labels: a.Spec.Template.Labels}} {
			if owner, _ := kube.Owner(meta); owner != rev.Ref {
				t.Errorf("%v is of %v", meta.Labels, owner)
			}
		}
	}
}

package job

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sample(number int) *revision.Revision {
	return &revision.Revision{Ref: events.ModelService("team-a", strings.Repeat("n", 63)), Number: number}
}

func jobFor(rev *revision.Revision, image string, salt ...string) *batchv1.Job {
	return must(For(rev, "seed", corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: image}}}}, salt...))
}

func TestOnlyTheSameWorkHasTheSameName(t *testing.T) {
	name := jobFor(sample(1), "a", "x", "y").Name
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 || jobFor(sample(1), "a", "x", "y").Name != name {
		t.Errorf("%s: %v", name, problems)
	}
	for i, other := range []*batchv1.Job{jobFor(sample(2), "a", "x", "y"), jobFor(sample(1), "b", "x", "y"), jobFor(sample(1), "a", "xy", "")} {
		if other.Name == name {
			t.Errorf("other work %d has the same name", i)
		}
	}
}

func TestSelectors(t *testing.T) {
	rev := sample(3)
	job := jobFor(rev, "a")
	for selector, want := range map[string]bool{
		Of(rev.Ref, 0): true, Of(rev.Ref, 3): true, Of(rev.Ref, 2): false, Of(events.ModelService("team-a", "other"), 0): false,
		Role("seed").Selector(): true, Role("gc").Selector(): false,
		Role("seed").Before(sample(10)): true, Role("seed").Before(rev): false, Role("pin").Before(sample(10)): false,
		labels.FormatLabels(kube.Labels(rev.Ref)): false,
	} {
		for _, set := range []labels.Set{job.Labels, job.Spec.Template.Labels} {
			if must(labels.Parse(selector)).Matches(set) != want {
				t.Errorf("%s on %s: want %t", selector, set, want)
			}
		}
	}
}

func TestAJobTakesTheServicesPlaceAndNothingElseOfItsPod(t *testing.T) {
	rev := sample(1)
	rev.Document.Spec.ServiceAccountName = "reader"
	rev.Document.Spec.Resources = &corev1.ResourceRequirements{Limits: corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1"), "cpu": resource.MustParse("1")}}
	rev.Document.Spec.NodeSelector, rev.Document.Spec.PriorityClassName = map[string]string{"zone": "a", "pool": "cpu"}, "low"
	rev.Document.Spec.PodTemplate = []byte(`{"metadata": {"labels": {"sidecar.istio.io/inject": "true", "app": "iris"}}, "spec": {
		"nodeSelector": {"pool": "gpu"}, "tolerations": [{"key": "spot"}], "affinity": {"nodeAffinity": {}, "podAntiAffinity": {}},
		"containers": [{"name": "proxy"}], "volumes": [{"name": "v"}]}}`)
	template := jobFor(rev, "a").Spec.Template
	pod := template.Spec
	if pod.ServiceAccountName != "reader" || pod.NodeSelector["pool"] != "gpu" || pod.NodeSelector["zone"] != "a" || pod.PriorityClassName != "low" || pod.Affinity.NodeAffinity == nil {
		t.Errorf("placement: %v", pod)
	}
	if len(pod.Tolerations) != 2 || pod.Tolerations[0].Key != "spot" || pod.Tolerations[1].Key != "nvidia.com/gpu" {
		t.Errorf("tolerations: %v", pod.Tolerations)
	}
	if pod.Affinity.PodAntiAffinity != nil || len(pod.Containers)+len(pod.Volumes) != 1 || template.Labels["app"] != "" {
		t.Errorf("taken from the replicas: %v", template)
	}
	if template.Labels["sidecar.istio.io/inject"] != "false" || template.Annotations["linkerd.io/inject"] != "disabled" {
		t.Errorf("a mesh may take %v", template.ObjectMeta)
	}
}

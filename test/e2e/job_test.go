//go:build e2e

package e2e

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/job"
	"github.com/slipway-ml/slipway/internal/testkit"
)

func (s *space) runner() job.Runner {
	return job.Runner{Cluster: s.cluster, Patience: 2 * time.Minute, MemorySetting: "the.setting"}
}

// shell makes, or adopts, a Job that runs the script.
func (s *space) shell(script string, edit func(*corev1.PodSpec)) *batchv1.Job {
	s.t.Helper()
	pod := corev1.PodSpec{Containers: []corev1.Container{{Name: "work", Image: busybox(), Command: []string{"sh", "-c", script}}}}
	if edit != nil {
		edit(&pod)
	}
	live, _, err := s.runner().Ensure(s.t.Context(), job.New(s.ref.Namespace, "test", corev1.PodTemplateSpec{Spec: pod}))
	if err != nil {
		s.t.Fatal(err)
	}
	return live
}

func wantFault(t *testing.T, err error, kind fault.Kind, reason fault.Reason, words string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %s", reason)
	}
	if f := fault.Of(err); f.Kind != kind || f.Reason != reason || !strings.Contains(err.Error(), words) {
		t.Errorf("got %s of kind %d, want %s of kind %d that says %q: %v", f.Reason, f.Kind, reason, kind, words, err)
	}
}

func TestAJobThatEndsBadlyIsExplainedAndRemoved(t *testing.T) {
	s := newSpace(t)
	var lines []string
	out := job.Output{Note: func(string) {}, Line: func(line string) bool {
		if lines = append(lines, line); line == "evict me" {
			for _, pod := range s.allPods() {
				if err := s.cluster.PodsIn(pod.Namespace).Delete(t.Context(), pod.Name, metav1.Preconditions{}); err != nil {
					t.Error(err)
				}
			}
		}
		return false
	}}
	follow := func(live *batchv1.Job) error { return s.runner().Follow(t.Context(), live, out) }

	// All have one name, so each runs only if the one before was removed.
	wantFault(t, follow(s.shell("echo one; echo two; exit 3", nil)), fault.KindTransient, fault.WorkerLost, "status 3")
	wantFault(t, follow(s.shell("trap exit TERM; echo evict me; sleep 600 & wait", nil)), fault.KindTransient, fault.WorkerLost, "did not finish")
	wantFault(t, follow(s.shell("exec tail /dev/zero", func(pod *corev1.PodSpec) {
		pod.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("32Mi")}
	})), fault.KindPermanent, fault.OutOfMemory, "limit of 32Mi; raise the.setting")
	if !slices.Equal(lines, []string{"one", "two", "evict me"}) {
		t.Errorf("lines %q", lines)
	}
	s.awaitEmpty()
}

func TestAJobSaysWhyItsPodDoesNotStart(t *testing.T) {
	mount := func(source corev1.VolumeSource) func(*space, *corev1.PodSpec) {
		return func(s *space, pod *corev1.PodSpec) {
			s.claim("unbound")
			pod.Volumes = []corev1.Volume{{Name: "v", VolumeSource: source}}
			pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "v", MountPath: "/v"}}
		}
	}
	for words, edit := range map[string]func(*space, *corev1.PodSpec){
		"node affinity/selector":            func(_ *space, pod *corev1.PodSpec) { pod.NodeSelector = map[string]string{"gpu": "none"} },
		"cannot be pulled":                  func(_ *space, pod *corev1.PodSpec) { pod.Containers[0].Image += "-absent" },
		`serviceaccount "absent" not found`: func(_ *space, pod *corev1.PodSpec) { pod.ServiceAccountName = "absent" },
		"/absent, which volume v":           mount(corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "absent"}}),
		"unbound is not bound":              mount(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "unbound"}}),
		"the quota none has no room": func(s *space, _ *corev1.PodSpec) {
			s.create(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {pods: 0}}}`)
			testkit.Eventually(s.t, "the quota to hold", func() error {
				quota := must(cluster.Decode[corev1.ResourceQuota](must(s.core("resourcequotas").Get(s.t.Context(), "none", metav1.GetOptions{}))))
				if len(quota.Status.Hard) == 0 {
					return errors.New("it has no status")
				}
				return nil
			})
		},
	} {
		t.Run(words, func(t *testing.T) {
			s := newSpace(t)
			live := s.shell("true", func(pod *corev1.PodSpec) { edit(s, pod) })
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			err := s.runner().Follow(ctx, live, job.Output{Line: func(string) bool { return true }, Note: func(note string) {
				if strings.Contains(note, words) {
					cancel()
				}
			}})
			if !errors.Is(err, context.Canceled) || len(s.jobs()) != 1 {
				t.Fatalf("the run ended in %v, and left %d Jobs to adopt", err, len(s.jobs()))
			}

			impatient := s.runner()
			impatient.Patience = 2 * time.Second
			err = impatient.Follow(t.Context(), live, job.Output{Note: func(string) {}})
			if err == nil || fault.Of(err).Kind != fault.KindTransient || !strings.Contains(err.Error(), words) || len(s.jobs()) != 0 {
				t.Errorf("out of patience: %v, with %d Jobs left", err, len(s.jobs()))
			}
		})
	}
}

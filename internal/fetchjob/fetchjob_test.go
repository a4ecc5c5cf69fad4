package fetchjob

import (
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestALockExpiresOnlyIfItsOwnerMustBeDead(t *testing.T) {
	made := time.Now()
	suspended := batchv1.Job{Spec: batchv1.JobSpec{Suspend: new(true)}}
	finished := batchv1.Job{Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobComplete, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(made.Add(time.Hour))},
	}}}
	for name, c := range map[string]struct {
		lock    batchv1.Job
		started bool
		age     time.Duration
		want    bool
	}{
		"just taken":       {suspended, false, time.Second, false},
		"never resumed":    {suspended, false, 2 * time.Minute, true},
		"starting":         {batchv1.Job{}, false, 2 * time.Minute, false},
		"never started":    {batchv1.Job{}, false, 10 * time.Minute, true},
		"long at work":     {batchv1.Job{}, true, 30 * time.Minute, false},
		"just finished":    {finished, false, time.Hour + time.Second, false},
		"finished, unread": {finished, false, time.Hour + 2*time.Minute, true},
	} {
		c.lock.CreationTimestamp = metav1.NewTime(made)
		if got := expired(&c.lock, c.started, made.Add(c.age)); got != c.want {
			t.Errorf("%s: expired is %t", name, got)
		}
	}
}

func TestMountedTrees(t *testing.T) {
	sum := func(digit string) string { return strings.Repeat(digit, 64) }
	pod := func(phase corev1.PodPhase, claim, subPath string) *corev1.Pod {
		return &corev1.Pod{Status: corev1.PodStatus{Phase: phase}, Spec: corev1.PodSpec{
			Volumes:        []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}},
			InitContainers: []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "v", SubPath: subPath}}}},
		}}
	}
	got := mountedTrees([]*corev1.Pod{
		pod(corev1.PodPending, "store", "trees/"+sum("1")), pod(corev1.PodRunning, "store", "./trees/"+sum("2")+"/part"),
		pod(corev1.PodFailed, "store", "trees/"+sum("3")), pod(corev1.PodRunning, "other", "trees/"+sum("4")),
		pod(corev1.PodRunning, "store", "trees/mine"), pod(corev1.PodRunning, "store", sum("5")), pod(corev1.PodRunning, "store", ""),
	}, "store")
	if !slices.Equal(got, []string{"sha256:" + sum("1"), "sha256:" + sum("2")}) {
		t.Errorf("got %v", got)
	}
}

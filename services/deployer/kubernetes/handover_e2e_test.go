//go:build e2e

package kubernetes

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/job"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/kube"
)

func TestClusterKeepsWhatAnotherInstallationWrote(t *testing.T) {
	h := newHarness(t, "web")
	ours := h.installation
	_, _, err := job.Runner{Cluster: h.cluster, Installation: "other", Patience: cluster.RequestTimeout}.Ensure(t.Context(), &batchv1.Job{
		TypeMeta:   metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"},
		ObjectMeta: metav1.ObjectMeta{Namespace: h.ref.Namespace, Name: "seed", Labels: must(labels.ConvertSelectorToLabelsMap(job.Of(h.ref, 0)))},
		Spec: batchv1.JobSpec{Suspend: new(true), Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "seed", Image: "none"}},
		}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	h.installation = "other"
	must(h.Sync(t.Context(), goalOf(h.revision(2, "theirs"), nil)))
	h.installation = ours

	untouched := func(after string) {
		t.Helper()
		for _, object := range []*kube.Object{h.get(cluster.Deployments), h.get(cluster.Services), h.get(cluster.Ingresses), h.get(cluster.Budgets)} {
			if object == nil || object.GetDeletionTimestamp() != nil || cluster.Rival(object, ours) != "other" {
				t.Fatalf("after %s: %v", after, object)
			}
		}
		if must(h.cluster.JobsIn(h.ref.Namespace).Get(t.Context(), "seed")) == nil {
			t.Fatalf("after %s, the Job is gone", after)
		}
	}
	if !must(h.Remove(t.Context(), h.ref, revision.Order{Newest: 9, Step: 9})) {
		t.Error("a deletion waits for another installation's objects")
	}
	untouched("a tombstone that outranks them")

	unaware, outdated, deliberate := h.revision(9, "ours"), h.revision(2, "ours"), h.revision(3, "ours")
	outdated.TakesFrom, deliberate.TakesFrom = "other", "other"
	for _, rev := range []*revision.Revision{unaware, outdated} {
		wantFault(t, must(h.Sync(t.Context(), goalOf(rev, nil))).Problem, fault.KindPermanent, fault.HandedOver)
		untouched("a revision that was not planned over them")
	}
	must(h.Sync(t.Context(), goalOf(deliberate, nil)))
	if rival := must(h.cluster.RivalOf(t.Context(), h.ref, ours)); rival != "" {
		t.Errorf("the service is still %s's", rival)
	}
}

package job

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/fault"
)

func TestAnEvictionForThePodsOwnLimitIsNotRetried(t *testing.T) {
	w := watch{Runner: Runner{StorageSetting: "the.setting"}, job: &batchv1.Job{}}
	for message, own := range map[string]bool{
		"Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. ": true,
		`Container build exceeded its local ephemeral storage limit "1Gi". `:            true,
		"The node was low on resource: ephemeral-storage. ":                             false,
	} {
		got := fault.Of(w.loss(&corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted", Message: message}}))
		if (got.Kind == fault.KindPermanent) != own || (got.Reason == fault.NoSpace) != own || strings.HasSuffix(got.Error(), "raise the.setting") != own {
			t.Errorf("%s: %v", got.Reason, got)
		}
	}
}

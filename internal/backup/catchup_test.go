package backup

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/kube"
)

func TestAnotherInstallationsObjectsAreNotLaterWork(t *testing.T) {
	var objects []*kube.Object
	for i, installation := range []string{"ours", "", "theirs"} {
		object := &kube.Object{Unstructured: &unstructured.Unstructured{}}
		cluster.Stamp{Revision: i + 1, Order: revision.Order{Newest: i + 1, Step: 1}}.Put(object)
		cluster.Sign(object, installation)
		objects = append(objects, object)
	}
	for installation, want := range map[string]int{"ours": 2, "theirs": 3} {
		if got := latestStamp(objects, installation); got.Revision != want {
			t.Errorf("for %s the latest is %+v, want revision %d", installation, got, want)
		}
	}
}

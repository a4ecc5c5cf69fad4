package kubernetes

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/kube"
)

type adapterSpec struct {
	Replicas int32 `json:"replicas"`
}

// adapter holds how many groups there should be, as a Deployment does for pods. It selects the leaders, so an autoscaler counts in groups.
func (m *manifest) adapter(live *count, running revision.Running, groups int) (*kube.Object, int, error) {
	meta := m.meta(m.name())
	replicas := m.count(meta.Annotations, live, running)
	adapter, err := custom[adapterSpec]{meta, adapterSpec{replicas}}.encode(cluster.ScalingAdapters, cluster.ScaleTarget(m.rev).Kind)
	if err == nil {
		adapter.Object["status"] = map[string]any{"replicas": int64(groups), "selector": labels.FormatLabels(m.selector(podset.Stable))}
	}
	return adapter, int(replicas), err
}

// syncAdapter returns how many groups are wanted, and what others may scale: nothing, on a cluster that lacks the definition.
func (p *pass) syncAdapter(ctx context.Context, m *manifest, groups int) (wanted int, scaleTarget string, err error) {
	served, err := p.t.cluster.Serves(ctx, cluster.ScalingAdapters)
	if err != nil {
		return 0, "", err
	}
	var object *kube.Object
	if served {
		if object, err = p.own(ctx, cluster.ScalingAdapters, m.name()); err != nil {
			return 0, "", err
		}
	}
	var live *count
	if object != nil {
		replicas, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
		live = &count{int32(replicas), object.GetAnnotations()}
	}
	adapter, wanted, err := m.adapter(live, p.goal.Running, groups)
	if err != nil || !served {
		return wanted, "", err
	}
	err = p.scaled(ctx, m, func() error {
		_, err := p.apply(ctx, adapter)
		return err
	})
	return wanted, "scalingadapter/" + m.name(), err
}

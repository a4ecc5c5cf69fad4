package kubernetes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/route"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func poolName(rev *revision.Revision) string { return cluster.PartName(rev.Ref, "", "pool") }

// renderPool makes the InferencePool of a revision that has an endpoint picker, and else nothing.
func renderPool(rev *revision.Revision, order revision.Order) ([]*kube.Object, error) {
	pickerName, pickedName := rev.Document.Spec.PickerComponents()
	if pickerName == "" {
		return nil, nil
	}
	picked, err := render(rev.Part(pickedName), order)
	if err != nil {
		return nil, err
	}
	picker := rev.Part(pickerName).Spec()
	pool := route.Pool{
		Selector: picked.services(podset.Stable)[0].Spec.Selector, Port: picked.spec.Port, GRPC: picked.spec.Protocol == spec.ProtocolGRPC,
		Picker: cluster.ComponentName(rev.Ref, pickerName), PickerPort: picker.Port, FailOpen: picker.Picker.FailOpen,
	}
	// Grove writes its own name there. The other labels tell the pods apart.
	delete(pool.Selector, "app.kubernetes.io/managed-by")
	// A pool takes only a number, and that of a host is its agent's.
	ports := picked.pod.Spec.Containers[0].Ports
	if i := slices.IndexFunc(ports, func(p corev1.ContainerPort) bool { return p.Name == portName }); i >= 0 {
		pool.Port = ports[i].ContainerPort
	}
	return []*kube.Object{pool.Render(picked.metaOf(poolName(rev), ""))}, nil
}

// syncPool keeps the serving revision's pool until the routes move. If there is none, the goal's comes at once, since no picker is ready without it.
func (g *graph) syncPool(ctx context.Context, moved bool) error {
	rev := g.goal.Revision
	if !moved && slices.ContainsFunc(g.goal.Serving.Parts(), isPicker) {
		rev = g.goal.Serving
	}
	pools, err := renderPool(rev, g.order)
	if len(pools) > 0 {
		_, err = g.apply(ctx, pools[0])
	}
	return err
}

// poolProblem says why the pool that a route leads to is not in force, or is nil.
func (p *pass) poolProblem(ctx context.Context, r revision.Route) (*fault.Error, error) {
	if !r.Pooled {
		return nil, nil
	}
	pool, err := p.own(ctx, route.Pools, poolName(p.want.rev))
	if pool == nil {
		return fault.Transient(fault.RouteNotAccepted, "the route's InferencePool is missing"), err
	}
	why, err := route.PoolPending(r, pool)
	if why == "" {
		return nil, err
	}
	return fault.Transient(fault.RouteNotAccepted, "%s is not in force: %s", describe(pool), why), err
}

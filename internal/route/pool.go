package route

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Pools are the InferencePools of the Gateway API Inference Extension.
var Pools = schema.GroupVersionResource{Group: "inference.networking.k8s.io", Version: "v1", Resource: "inferencepools"}

const poolKind = "InferencePool"

// PickerReads lists what an endpoint picker watches in its namespace. Some releases know only some of them.
func PickerReads() []schema.GroupResource {
	const experimental = "inference.networking.x-k8s.io"
	return []schema.GroupResource{
		{Resource: "pods"}, Pools.GroupResource(),
		{Group: experimental, Resource: "inferenceobjectives"}, {Group: experimental, Resource: "inferencemodelrewrites"},
	}
}

// Pool is a set of pods, and the Service that a gateway asks which of them gets a request.
type Pool struct {
	Selector   map[string]string
	Port       int32
	GRPC       bool
	Picker     string
	PickerPort int32
	FailOpen   bool
}

// Render makes the InferencePool.
func (p Pool) Render(meta metav1.ObjectMeta) *kube.Object {
	selector, failure := fields{}, "FailClose"
	for key, value := range p.Selector {
		selector[key] = value
	}
	if p.FailOpen {
		failure = "FailOpen"
	}
	content := fields{
		"selector":          fields{"matchLabels": selector},
		"targetPorts":       []any{fields{"number": int64(p.Port)}},
		"endpointPickerRef": fields{"name": p.Picker, "port": fields{"number": int64(p.PickerPort)}, "failureMode": failure},
	}
	// Older releases of the API lack the field, and speak HTTP.
	if p.GRPC {
		content["appProtocol"] = "kubernetes.io/h2c"
	}
	return site{meta: meta}.object(Pools, poolKind, nil, content)
}

// AdmitPicker refuses an endpoint picker unless the operator allows them.
func AdmitPicker(cfg config.Kubernetes, s spec.ServiceSpec) error {
	if s.Type == spec.TypeEPP && !cfg.Route.AllowPickers {
		return fault.Permanent(fault.Forbidden, "an endpoint picker needs an account and a Role, which the deployer may not make; have the operator set kubernetes.route.allowPickers")
	}
	return nil
}

// ResolvePart is [Resolve] for a part of a revision. The front's leads to the pool, if the graph has a picker.
func ResolvePart(ctx context.Context, c Cluster, cfg config.Kubernetes, part *revision.Revision) (*revision.Route, []string, error) {
	r, notices, err := Resolve(ctx, c, cfg, cluster.Routed(part), part.Spec())
	picker, _ := part.Whole().Document.Spec.PickerComponents()
	switch {
	case err != nil || picker == "" || !part.IsFront():
	case r == nil:
		notices = append(notices, "no route leads to the endpoint picker's InferencePool, and requests to the service's address go past it")
	case r.Kind != spec.RouteHTTPRoute:
		return nil, nil, unsupported("only an HTTPRoute can lead to an endpoint picker's pool, and this route is of the kind %s; set spec.route.kind: HTTPRoute, and a gateway", r.Kind)
	case r.Via != nil:
		return nil, nil, unsupported("the shared gateway would send requests past the endpoint picker; set spec.route.bypassGateway")
	default:
		r.Pooled = true
	}
	return r, notices, err
}

// CheckPools refuses an endpoint picker in a cluster that lacks their API.
func CheckPools(ctx context.Context, c Cluster) error {
	if served, err := c.Discover(ctx, Pools); err != nil || served {
		return err
	}
	return unsupported("the cluster does not serve %s (%s), which an endpoint picker needs; install the Gateway API Inference Extension's CRDs and replay", poolKind, Pools.GroupVersion())
}

// PoolPending is [Pending] for the pool that a route leads to.
func PoolPending(r revision.Route, pool *kube.Object) (string, error) {
	_, why, err := parentPending(r, pool, "check that it implements the Gateway API Inference Extension, and reaches the picker's Service")
	return why, err
}

// RefusesPools reports whether the gateway has said of a route's object that it knows no such backend, which no wait will mend.
func RefusesPools(r revision.Route, object *kube.Object) bool {
	if !r.Pooled {
		return false
	}
	reason, _, _ := parentPending(r, object, "")
	return reason == "InvalidKind"
}

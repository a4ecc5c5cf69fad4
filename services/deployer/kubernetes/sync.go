package kubernetes

import (
	"context"
	"net"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

func (t *Target) sync(ctx context.Context, goal target.Goal, live cluster.Objects) (target.Report, error) {
	want, err := render(goal.Revision, goal.Order)
	if err != nil {
		return target.Report{}, err
	}
	var serving *manifest
	if goal.Serving != nil {
		if serving, err = render(goal.Serving, goal.Order); err != nil {
			return target.Report{}, err
		}
	}
	state, err := t.syncPods(ctx, goal, want, live)
	if err != nil {
		return target.Report{}, err
	}
	state.fresh = serving == nil || serving.template != want.template
	report := state.report(time.Now())
	if !report.Ready {
		t.diagnose(ctx, state, &report)
	}

	// The serving route stays until the new pods answer, so that a revision which fails never took it away.
	routed := want
	if serving != nil && report.Available < report.Wanted {
		routed = serving
	}
	ingress, err := t.syncRoute(ctx, goal, routed, live)
	if err != nil {
		return target.Report{}, err
	}
	report.Address = address(goal.Ref)
	if routed.route != nil {
		report.URL = routed.route.url()
	}

	if going := terminating(live.Owned(goal.Ref), routed); going != nil {
		report.Ready = false
		report.Problem = fault.Transient(fault.WaitingForDeletion, "%s is being deleted, and is made again once it is gone", describe(going))
	}
	if report.Ready && report.Wanted > 0 && ingress != nil && !t.skipRouteCheck {
		err = t.checkRoute(ctx, goal, *want.route, ingress, &report)
	}
	return report, err
}

// syncPods applies the Deployment and the Service, and reads what has come of them.
func (t *Target) syncPods(ctx context.Context, goal target.Goal, want *manifest, live cluster.Objects) (rollout, error) {
	state := rollout{template: want.template}
	if err := keepScale(want.deployment, live[cluster.Deployments]); err != nil {
		return state, err
	}
	deployment, err := t.apply(ctx, want.deployment, live)
	if err != nil {
		return state, err
	}
	if _, err := t.apply(ctx, want.service, live); err != nil {
		return state, err
	}
	if state.deployment, err = cluster.Decode[appsv1.Deployment](deployment); err != nil {
		return state, err
	}
	state.pods, err = t.cluster.Pods(ctx, goal.Ref)
	return state, err
}

// keepScale carries over the live number of replicas unless the document's has
// changed. Leaving the field out instead would reset it to 1.
func keepScale(want, live *kube.Object) error {
	if live == nil || live.GetAnnotations()[annotationReplicas] != want.GetAnnotations()[annotationReplicas] {
		return nil
	}
	replicas, found, err := unstructured.NestedInt64(live.Object, "spec", "replicas")
	if !found {
		return err
	}
	return unstructured.SetNestedField(want.Object, replicas, "spec", "replicas")
}

// syncRoute applies the manifest's Ingress and returns it, or deletes the one that it no longer has.
func (t *Target) syncRoute(ctx context.Context, goal target.Goal, want *manifest, live cluster.Objects) (*kube.Object, error) {
	if want.ingress != nil {
		return t.apply(ctx, want.ingress, live)
	}
	if ingress := live[cluster.Ingresses]; slices.Contains(live.Owned(goal.Ref), ingress) {
		return nil, t.delete(ctx, ingress)
	}
	return nil, nil
}

// terminating returns an object that the manifest needs and that is being deleted, if there is one.
func terminating(owned []*kube.Object, want *manifest) *kube.Object {
	for _, object := range owned {
		needed := slices.ContainsFunc(want.objects(), func(o *kube.Object) bool { return o.Resource == object.Resource })
		if needed && object.GetDeletionTimestamp() != nil {
			return object
		}
	}
	return nil
}

// checkRoute takes Ready back from a service whose pods answer and whose route does not yet.
func (t *Target) checkRoute(ctx context.Context, goal target.Goal, r route, object *kube.Object, report *target.Report) error {
	ingress, err := cluster.Decode[networkingv1.Ingress](object)
	if err != nil {
		return err
	}
	gateway := gatewayOf(ingress)
	if gateway == "" {
		report.Ready = false
		report.Problem = fault.Transient(fault.RouteNotAccepted, "no controller has given %s an address; "+
			"check kubernetes.ingressClass, or set kubernetes.skipRouteCheck if the controller publishes none", describe(object))
		return nil
	}
	rollingOut := goal.Serving == nil || goal.Serving.Number != goal.Revision.Number
	if rollingOut && t.gateway.patient(goal.Ref, goal.Order, time.Now()) &&
		t.gateway.lags(ctx, net.JoinHostPort(gateway, "80"), r, goal.Revision.Spec().ReadyPath) {
		report.Ready, report.Recheck = false, gatewayPoll
	}
	return nil
}

package kubernetes

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

// pass is one part's share of a step.
type pass struct {
	*view
	goal target.Goal
	// running is the part's own.
	running revision.Running
	// want is the goal's part, and serving its namesake in the revision that was last Ready, or nil.
	want, serving *manifest
	pods          []*corev1.Pod
	now           time.Time

	// posted is nil unless the part is a host.
	posted   *posting
	replicas []target.Replica

	stable rollout
	report target.Report
}

func (g *graph) newPass(ctx context.Context, part *revision.Revision) (p *pass, err error) {
	p = &pass{view: g.view, goal: g.goal, running: g.goal.Running.Of(part.Component), now: g.now}
	if p.want, err = render(part, g.order); err != nil {
		return nil, err
	}
	p.want.restart(p.running.RestartedAt)
	if was := g.goal.Serving.Part(part.Component); was != nil {
		if p.serving, err = render(was, g.order); err != nil {
			return nil, err
		}
		p.serving.restart(p.running.RestartedAt)
		// One Service reaches the pods of both.
		relabelled := p.want.relabelled || p.serving.relabelled
		p.want.relabelled, p.serving.relabelled = relabelled, relabelled
	}
	// The order on each workload is seen before anything is written.
	if _, err := p.own(ctx, cluster.Deployments, p.want.name()); err != nil {
		return nil, err
	}
	if g.goal.Roster != nil && (p.want.spec.MultiModel != nil || p.serving != nil && p.serving.spec.MultiModel != nil) {
		posted, err := p.postRoster(ctx)
		p.posted = &posted
		return p, err
	}
	return p, nil
}

func (p *pass) component() string { return p.want.rev.Component }

// syncPods applies what runs the part's pods, and reports on them.
func (p *pass) syncPods(ctx context.Context) (err error) {
	if p.posted != nil {
		p.askReplicas(ctx, *p.posted)
	}
	if err := p.syncExtras(ctx, p.want); err != nil {
		return err
	}
	p.stable, p.report, err = p.syncStable(ctx)
	return err
}

// syncFront applies what sends the part's pods their traffic: as the goal has it if that has moved, and else as the serving revision does.
func (p *pass) syncFront(ctx context.Context, moved bool) error {
	share, err := p.syncCanary(ctx, p.stable, &p.report)
	if err != nil {
		return err
	}
	routed := p.want
	if !moved || share.percent > 0 {
		routed = p.serving
	}
	routes, err := p.syncTraffic(ctx, routed, share)
	if err != nil {
		return err
	}
	if err := p.settleCanary(ctx, share, &p.report); err != nil {
		return err
	}
	if p.posted != nil {
		p.reportReplicas(*p.posted, &p.report)
	}
	p.report.Address = address(p.ref, p.component())
	if routed == nil || routed.rev.Route == nil {
		return nil
	}
	if p.report.URL = routed.rev.Route.URL(); !p.report.Ready || p.report.Wanted == 0 {
		return nil
	}
	// After a start, the gateway has as much to learn as in a first rollout.
	return p.checkRoute(ctx, *routed.rev.Route, routes, p.goal.RollingOut() || !p.stable.answeredBefore(p.now.Add(-gatewayPatience)))
}

// pruneOwn deletes those of the part's objects of a resource that this look has not applied.
func (p *pass) pruneOwn(ctx context.Context, resource schema.GroupVersionResource) error {
	return p.prune(ctx, func(o *kube.Object) bool { return o.Resource == resource && podset.ComponentOf(o) == p.component() })
}

// syncStable applies what runs the lasting pods, with their budget and autoscaler, and reports on them.
func (p *pass) syncStable(ctx context.Context) (state rollout, report target.Report, err error) {
	m, f := p.want, &fleet{pass: p}
	if p.held() {
		m = p.serving
	}
	if f.groups, err = p.findGroups(ctx); err != nil {
		return state, report, err
	}
	if f.deployment, err = p.deployment(ctx, m.name()); err != nil {
		return state, report, err
	}
	if m.spec.Grouped() {
		return f.syncGroups(ctx, m)
	}
	return f.leaveGroups(ctx, m)
}

func (p *pass) syncDeployment(ctx context.Context, m *manifest) (state rollout, report target.Report, err error) {
	live, err := p.deployment(ctx, m.name())
	if err != nil {
		return state, report, err
	}
	deployment, counted := m.stable(), m
	if s := p.running.Scale; s != nil && s.InPlaceOf == *p.want.spec.Replicas && m.spec.Autoscaling == nil {
		counted = p.want // a scale during a canary is of the newest document
	}
	counted.scale(deployment, live, p.goal.Running)
	fresh := p.serving == nil || p.serving.template() != m.template()
	if fresh && p.shrinksUntried(deployment, live) {
		p.serving.scale(deployment, live, p.goal.Running)
	}
	if live != nil && !fresh && p.othersRun(m) {
		deployment.Spec.Strategy = wayBack(rollout{deployment: live, pods: p.podsOf(podset.Stable)})
	}
	err = p.scaled(ctx, m, func() (err error) {
		state, err = p.roll(ctx, deployment, podset.Stable)
		return err
	})
	if err != nil {
		return state, report, err
	}
	if _, err := p.put(ctx, m.budget()); err != nil {
		return state, report, err
	}
	state.fresh = fresh
	report = p.assess(ctx, state)
	if !fresh {
		report.Available = state.answering()
	}
	m.excuseScaling(state, &report)
	report.ScaleTarget = "deployment/" + m.name()
	return state, report, nil
}

// shrinksUntried reports whether a revision that may yet fail would take replicas from the serving one.
func (p *pass) shrinksUntried(want, live *appsv1.Deployment) bool {
	if p.serving == nil || live == nil || want.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return false
	}
	tried := slices.ContainsFunc(p.podsOf(podset.Stable), func(pod *corev1.Pod) bool {
		return podReady(pod) && pod.Annotations[annotationTemplate] == p.want.template()
	})
	return !tried && *want.Spec.Replicas > 0 && *want.Spec.Replicas < *live.Spec.Replicas
}

// wayBack is how to return to the serving revision's pods, whatever its document says. After Replace there may be
// no room for a spare pod, and after Rolling the other revision's pods may be all that answers.
func wayBack(from rollout) appsv1.DeploymentStrategy {
	if from.deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType || !from.answers() {
		return recreate()
	}
	return rolling()
}

// othersRun reports whether the lasting Deployment has pods that are not the manifest's.
func (p *pass) othersRun(m *manifest) bool {
	return slices.ContainsFunc(p.podsOf(podset.Stable), func(pod *corev1.Pod) bool {
		return !cluster.Ended(pod) && pod.Annotations[annotationTemplate] != m.template()
	})
}

// syncTraffic applies the Services and the route, and returns the route's objects.
// With no manifest the part is new, and until the traffic moves it gets only the Service by which the other components reach it.
func (p *pass) syncTraffic(ctx context.Context, m *manifest, s share) (_ []*kube.Object, err error) {
	if m == nil {
		if p.component() != "" {
			_, err = p.put(ctx, p.want.services(podset.Stable)[0])
		}
		return nil, err
	}
	front, weight := podset.Stable, s.percent
	if s.split && s.percent > 0 {
		front, weight = podset.Splitter, 0
	}
	for _, service := range m.services(front) {
		if _, err := p.put(ctx, service); err != nil {
			return nil, err
		}
	}
	routes, err := m.routes(weight)
	if err != nil {
		return nil, err
	}
	for i := range routes {
		if routes[i], err = p.apply(ctx, routes[i]); err != nil {
			return nil, err
		}
	}
	return routes, nil
}

// deployment returns one of the service's, or nil.
func (p *pass) deployment(ctx context.Context, name string) (*appsv1.Deployment, error) {
	object, err := p.own(ctx, cluster.Deployments, name)
	if object == nil {
		return nil, err
	}
	return cluster.Decode[appsv1.Deployment](object)
}

// roll applies a part's Deployment, and returns what has come of it.
func (p *pass) roll(ctx context.Context, want *appsv1.Deployment, part podset.Part) (rollout, error) {
	state := rollout{template: want.Spec.Template.Annotations[annotationTemplate], pods: p.podsOf(part), fresh: true, replicas: p.replicas}
	applied, err := p.put(ctx, want)
	if err == nil {
		state.deployment, err = cluster.Decode[appsv1.Deployment](applied)
	}
	return state, err
}

func (p *pass) podsOf(part podset.Part) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(p.pods), func(pod *corev1.Pod) bool { return podset.PartOf(pod) != part })
}

func (p *pass) assess(ctx context.Context, state rollout) target.Report {
	report := state.report(p.now)
	if !report.Ready {
		p.t.diagnose(ctx, state, &report)
	}
	return report
}

// waitFor takes Ready back for a time that no watch will mark.
func waitFor(report *target.Report, left time.Duration) {
	report.Ready, report.Recheck = false, target.Sooner(report.Recheck, left)
}

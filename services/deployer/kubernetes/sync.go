package kubernetes

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/route"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

// missingPoll is how often to look for an object that is not watched.
const missingPoll = 2 * time.Second

// pass is one step towards a goal. All that it knows of earlier ones is in the cluster.
type pass struct {
	*view
	goal target.Goal
	// want is the goal's revision, and serving the one that was last Ready, or nil.
	want, serving *manifest
	pods          []*corev1.Pod
	replicas      []target.Replica
	now           time.Time
}

func (t *Target) sync(ctx context.Context, goal target.Goal, v *view) (report target.Report, err error) {
	p := &pass{view: v, goal: goal, now: time.Now()}
	if p.want, err = render(goal.Revision, goal.Order); err != nil {
		return report, err
	}
	p.want.restart(goal.Running.RestartedAt)
	if goal.Serving != nil {
		if p.serving, err = render(goal.Serving, goal.Order); err != nil {
			return report, err
		}
		p.serving.restart(goal.Running.RestartedAt)
	}
	var posted posting
	if goal.Roster != nil {
		if posted, err = p.postRoster(ctx); err != nil {
			return report, err
		}
	}
	// Pods are read after the Deployments, so they are never older than a status that says all is well.
	if p.pods, err = t.cluster.AllPods(ctx, goal.Ref); err != nil {
		return report, err
	}
	if goal.Roster == nil {
		return p.run(ctx)
	}
	p.askReplicas(ctx, posted)
	report, err = p.run(ctx)
	p.reportReplicas(posted, &report)
	return report, err
}

// run applies what runs pods, then what sends them traffic, and last deletes what has none.
func (p *pass) run(ctx context.Context) (target.Report, error) {
	stable, report, err := p.syncStable(ctx)
	if err != nil {
		return report, err
	}
	// The serving route stays until the new pods answer, so that a revision which fails never took it away.
	routed := p.want
	if p.held() || p.serving != nil && report.Available < report.Wanted {
		routed = p.serving
	}
	if routed != p.serving && p.serving != nil && !p.t.skipRouteCheck {
		if missing, err := route.Nowhere(ctx, p.t.cluster.Client, p.serving.rev.Route, p.want.rev.Route); err != nil {
			return report, cluster.Unavailable(err)
		} else if missing != "" {
			routed = p.serving
			waitFor(&report, missingPoll)
			report.Problem = fault.Transient(fault.RouteNotAccepted, "there is no %s, so the route stays as it was; create it, or correct spec.route", missing)
		}
	}
	share, err := p.syncCanary(ctx, stable, &report)
	if err != nil {
		return report, err
	}
	if share.percent > 0 {
		routed = p.serving
	}
	routes, err := p.syncTraffic(ctx, routed, share)
	if err != nil {
		return report, err
	}
	if err := p.settleCanary(ctx, share, &report); err != nil {
		return report, err
	}

	report.Address = address(p.ref)
	if r := routed.rev.Route; r != nil {
		report.URL = r.URL()
	}
	if going := p.terminating(); going != nil {
		report.Ready = false
		report.Problem = fault.Transient(fault.WaitingForDeletion, "%s is being deleted, and is made again once it is gone", describe(going))
	}
	if report.Ready && report.Wanted > 0 && routed.rev.Route != nil && !p.t.skipRouteCheck {
		goal := p.goal
		if !stable.answeredBefore(p.now.Add(-gatewayPatience)) {
			goal.Serving = nil // after a start, the gateway has as much to learn as in a first rollout
		}
		if err := p.t.checkRoute(ctx, goal, *routed.rev.Route, routes, &report); err != nil {
			return report, err
		}
	}
	if !report.Ready {
		return report, nil
	}
	// Only now does a route of another kind, or in another namespace, make way, and what only a former host needed.
	return report, p.prune(ctx, func(key objectKey) bool { return ofRoute(key.resource) || key.resource == cluster.ConfigMaps })
}

func (p *pass) rollingOut() bool {
	return p.goal.Serving == nil || p.goal.Serving.Number != p.goal.Revision.Number
}

// syncStable applies the lasting Deployment with its budget and autoscaler, and reports on its pods.
func (p *pass) syncStable(ctx context.Context) (state rollout, report target.Report, err error) {
	m := p.want
	if p.held() {
		m = p.serving
	}
	live, err := p.deployment(ctx, m.name())
	if err != nil {
		return state, report, err
	}
	deployment, counted := m.stable(), m
	if s := p.goal.Running.Scale; s != nil && s.InPlaceOf == *p.want.spec.Replicas && m.spec.Autoscaling == nil {
		counted = p.want // a scale during a canary is of the newest document
	}
	counted.scale(deployment, live, p.goal.Running)
	fresh := p.serving == nil || p.serving.template() != m.template()
	if fresh && p.shrinksUntried(deployment, live) {
		p.serving.scale(deployment, live, p.goal.Running)
	}
	if live != nil && !fresh && p.othersRun(m) {
		deployment.Spec.Strategy = wayBack(rollout{deployment: live, pods: p.podsOf(kube.Stable)})
	}
	autoscaled := m.spec.Autoscaling != nil && !p.goal.Running.Stopped
	if !autoscaled {
		// It goes first, so that it undoes no count.
		if err := p.prune(ctx, func(key objectKey) bool { return key.resource == cluster.Autoscalers }); err != nil {
			return state, report, err
		}
	}
	if state, err = p.roll(ctx, deployment, kube.Stable); err != nil {
		return state, report, err
	}
	if _, err := p.put(ctx, m.budget()); err != nil {
		return state, report, err
	}
	if autoscaled {
		autoscaler, err := m.autoscaler()
		if err != nil {
			return state, report, err
		}
		if _, err := p.put(ctx, autoscaler); err != nil {
			return state, report, err
		}
	}
	state.fresh = fresh
	report = p.assess(ctx, state)
	if !fresh {
		report.Available = state.answering()
	}
	m.excuseScaling(state, &report)
	return state, report, nil
}

// shrinksUntried reports whether a revision that may yet fail would take replicas from the serving one.
func (p *pass) shrinksUntried(want, live *appsv1.Deployment) bool {
	if p.serving == nil || live == nil || want.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return false
	}
	tried := slices.ContainsFunc(p.podsOf(kube.Stable), func(pod *corev1.Pod) bool {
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
	return slices.ContainsFunc(p.podsOf(kube.Stable), func(pod *corev1.Pod) bool {
		return !ended(pod) && pod.Annotations[annotationTemplate] != m.template()
	})
}

// syncTraffic applies the Service and the route, and returns the route's objects.
func (p *pass) syncTraffic(ctx context.Context, m *manifest, s share) ([]*kube.Object, error) {
	front, weight := kube.Stable, s.percent
	if s.split && s.percent > 0 {
		front, weight = kube.Splitter, 0
	}
	if _, err := p.put(ctx, m.service(m.name(), front)); err != nil {
		return nil, err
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
func (p *pass) roll(ctx context.Context, want *appsv1.Deployment, part kube.Part) (rollout, error) {
	state := rollout{template: want.Spec.Template.Annotations[annotationTemplate], pods: p.podsOf(part), fresh: true, replicas: p.replicas}
	applied, err := p.put(ctx, want)
	if err == nil {
		state.deployment, err = cluster.Decode[appsv1.Deployment](applied)
	}
	return state, err
}

func (p *pass) podsOf(part kube.Part) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(p.pods), func(pod *corev1.Pod) bool { return kube.PartOf(pod) != part })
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

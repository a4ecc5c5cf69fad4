package kubernetes

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/internal/route"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

// missingPoll is how often to look for an object that is not watched.
const missingPoll = 2 * time.Second

// graph is one step of all parts towards a goal. All that it knows of earlier ones is in the cluster.
type graph struct {
	*view
	goal   target.Goal
	passes []*pass
	// leaving holds the pods of the components that the goal lacks.
	leaving []*corev1.Pod
	now     time.Time
}

// sync applies what runs pods, then what sends them traffic, and last deletes what has none.
func (t *Target) sync(ctx context.Context, goal target.Goal, v *view) (report target.Report, err error) {
	g := &graph{view: v, goal: goal, now: time.Now()}
	// The Service that bears the service's name lasts as long as the service, whichever part is in front.
	v.wanted[v.key(cluster.Services, cluster.ObjectName(v.ref))] = true
	if err := g.begin(ctx); err != nil {
		return report, err
	}
	for _, p := range g.passes {
		if err := p.syncPods(ctx); err != nil {
			return report, p.want.rev.Blame(err)
		}
	}
	moved, err := g.mayMove(ctx)
	if err != nil {
		return report, err
	}
	if err := g.syncPool(ctx, moved); err != nil {
		return report, err
	}
	var parts []target.Part
	for _, p := range g.passes {
		if err := p.syncFront(ctx, moved); err != nil {
			return report, p.want.rev.Blame(err)
		}
		parts = append(parts, target.Part{Revision: p.want.rev, Report: p.report})
	}
	report = target.Sum(parts)
	report.Address = address(v.ref, "")
	if moved && g.reroutes() {
		if left := t.gateway.settling(v.ref, v.order, time.Now()); left > 0 {
			waitFor(&report, left)
		}
	}
	if going := v.terminating(); going != nil {
		report.Ready = false
		report.Problem = fault.Transient(fault.WaitingForDeletion, "%s is being deleted, and is made again once it is gone", describe(going))
	}
	err = g.tidy(ctx, &report)
	return report, err
}

// begin renders each part, stores what its pods start from, and reads the pods.
func (g *graph) begin(ctx context.Context) error {
	if err := g.t.syncClaims(ctx, g.goal.Revision); err != nil {
		return err
	}
	for _, part := range g.goal.Revision.Parts() {
		p, err := g.newPass(ctx, part)
		if err != nil {
			return part.Blame(err)
		}
		g.passes = append(g.passes, p)
	}
	// Pods are read after the Deployments, so they are never older than a status that says all is well.
	pods, err := g.t.cluster.AllPods(ctx, g.ref)
	for _, pod := range pods {
		if p := g.passOf(podset.ComponentOf(pod)); p != nil {
			p.pods = append(p.pods, pod)
		} else {
			g.leaving = append(g.leaving, pod)
		}
	}
	return err
}

func (g *graph) passOf(component string) *pass {
	if i := slices.IndexFunc(g.passes, func(p *pass) bool { return p.component() == component }); i >= 0 {
		return g.passes[i]
	}
	return nil
}

// mayMove reports whether the routes may become the goal's. The serving ones stay until
// all the new pods answer, so that a revision which fails never took one away.
func (g *graph) mayMove(ctx context.Context) (bool, error) {
	if g.goal.Serving == nil {
		return true, nil
	}
	if slices.ContainsFunc(g.passes, func(p *pass) bool { return p.held() || p.report.Available < p.report.Wanted }) {
		return !g.goal.RollingOut(), nil
	}
	for _, p := range g.passes {
		was := g.goal.Serving.Part(p.component())
		if p.want.rev.IsFront() {
			was = g.goal.Serving.Front()
		}
		if was == nil || g.t.skipRouteCheck {
			continue
		}
		if missing, err := route.Nowhere(ctx, g.t.cluster.Client, was.Route, p.want.rev.Route); err != nil {
			return false, cluster.Unavailable(err)
		} else if missing != "" {
			waitFor(&p.report, missingPoll)
			p.report.Problem = fault.Transient(fault.RouteNotAccepted, "there is no %s, so the route stays as it was; create it, or correct spec.route", missing)
			return false, nil
		}
	}
	return true, nil
}

// reroutes reports whether the goal gives the service's address, or a route, to another component than serves it now.
func (g *graph) reroutes() bool {
	if g.goal.Serving == nil || !g.goal.RollingOut() {
		return false
	}
	for _, was := range g.goal.Serving.Parts() {
		for _, p := range g.passes {
			is := p.want.rev
			sameRoute := is.Route != nil && was.Route != nil && is.Route.URL() == was.Route.URL()
			if is.Component != was.Component && (sameRoute || is.IsFront() && was.IsFront()) {
				return true
			}
		}
	}
	return false
}

// tidy deletes what the goal has no use for. The components that it lacks serve until it is Ready, unless their room is needed first.
func (g *graph) tidy(ctx context.Context, report *target.Report) error {
	if !report.Ready && g.goal.RollingOut() && !slices.ContainsFunc(g.passes, func(p *pass) bool { return p.displaces() }) {
		return nil
	}
	err := g.prune(ctx, func(o *kube.Object) bool {
		// Only once it is Ready does a route of another kind, or in another namespace, make way, and what only former pods needed.
		if ofRoute(o.Resource) || o.Resource == cluster.ConfigMaps || slices.Contains(extraResources(), o.Resource) {
			return report.Ready
		}
		return g.passOf(podset.ComponentOf(o)) == nil
	})
	if left := drainOf(g.leaving, g.now); left > 0 && report.Ready {
		waitFor(report, left)
	}
	return err
}

// displaces reports whether the part is new, and is to start only in the room that others leave.
func (p *pass) displaces() bool {
	return p.serving == nil && p.want.spec.Rollout.Strategy == spec.StrategyReplace
}

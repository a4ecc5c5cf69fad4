package kubernetes

import (
	"context"
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

// fleet is a part's groups during one pass.
type fleet struct {
	*pass
	groups []*liveGroup
	// deployment is the part's from before it had groups, or nil.
	deployment *appsv1.Deployment
}

// syncGroups is [pass.syncStable] for a manifest with several nodes.
func (f *fleet) syncGroups(ctx context.Context, m *manifest) (state rollout, report target.Report, err error) {
	existing := slices.DeleteFunc(slices.Clone(f.groups), func(g *liveGroup) bool { return g.workload == nil })
	t := turnover{template: m.template(), replace: f.makesRoom(m)}
	if f.serving != nil {
		t.serving = f.serving.template()
	}
	if t.wanted, report.ScaleTarget, err = f.syncAdapter(ctx, m, len(existing)); err != nil {
		return state, report, err
	}
	current, former, add := t.step(f.groups)
	state = rollout{deployment: &appsv1.Deployment{}, template: t.template, fresh: t.template != t.serving, pods: f.podsOf(podset.Stable)}
	report.Wanted = t.wanted
	f.assessGroups(ctx, m, state, current, former, &report)

	if err := f.dismiss(ctx, slices.Concat(current, former)); err != nil {
		return state, report, err
	}
	if t.replace || countReady(current) == t.wanted {
		if err := f.dismissDeployment(ctx); err != nil {
			return state, report, err
		}
	}
	for _, g := range slices.Concat(current, former) {
		switch g.note.Template {
		case t.template:
			// What shows why a revision fails is left for the restore to take down.
			err = f.tend(ctx, m, g, report.Problem == nil || report.Problem.Kind != fault.KindPermanent)
		case t.serving:
			err = f.tend(ctx, f.serving, g, true)
		}
		if err != nil {
			return state, report, err
		}
	}
	if t.replace && f.othersRemain(m) {
		add = 0
	}
	for range add {
		if err := f.addGroup(ctx, m, groupNote{}); err != nil {
			return state, report, err
		}
	}
	_, err = f.put(ctx, m.budget())
	return state, report, err
}

// makesRoom reports whether other pods go before the manifest's start. The way back from a revision is the way that it came.
func (f *fleet) makesRoom(m *manifest) bool {
	replace := m.spec.Rollout.Strategy == spec.StrategyReplace
	if f.serving == nil || f.serving.template() != m.template() {
		return replace
	}
	if i := slices.IndexFunc(f.groups, func(g *liveGroup) bool {
		return g.note.Template != "" && revisionOf(g.note.Template) != revisionOf(m.template())
	}); i >= 0 {
		return f.groups[i].note.Replace
	}
	if m.spec.Grouped() && f.deployment != nil {
		return f.deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
	}
	return replace
}

// othersRemain reports whether a pod that is not the manifest's still holds its room.
func (f *fleet) othersRemain(m *manifest) bool {
	return slices.ContainsFunc(f.pods, func(pod *corev1.Pod) bool {
		return !cluster.Ended(pod) && pod.Annotations[annotationTemplate] != m.template()
	})
}

// dismiss deletes every group but those. A workload outlives its pods, so that its name is not given out while they run.
func (f *fleet) dismiss(ctx context.Context, but []*liveGroup) error {
	for _, g := range f.groups {
		if !slices.Contains(but, g) {
			if err := f.delete(ctx, metav1.DeletePropagationForeground, g.objects...); err != nil {
				return err
			}
			g.objects = nil
		}
	}
	return nil
}

func (f *fleet) dismissDeployment(ctx context.Context) error {
	return f.prune(ctx, func(o *kube.Object) bool { return o.Resource == cluster.Deployments && o.GetName() == f.want.name() })
}

// tend keeps a group's objects as they should be, or replaces it if it is broken.
func (f *fleet) tend(ctx context.Context, m *manifest, g *liveGroup, mayReplace bool) error {
	if g.broken == nil || !mayReplace || g.backoff(f.now) > 0 {
		return f.applyGroup(ctx, m.group(serialOf(g.name)), g.note)
	}
	f.t.log.Info().Str("namespace", f.ref.Namespace).Str("name", f.ref.Name).Str("group", g.name).Str("reason", string(g.broken.Reason)).Msg("replacing a group")
	if err := f.delete(ctx, metav1.DeletePropagationForeground, g.objects...); err != nil {
		return err
	}
	return f.addGroup(ctx, m, g.legacy(f.now))
}

func (f *fleet) addGroup(ctx context.Context, m *manifest, note groupNote) error {
	serial := 0
	if len(f.groups) > 0 {
		serial = serialOf(f.groups[len(f.groups)-1].name) + 1
	}
	g := m.group(serial)
	f.groups = append(f.groups, &liveGroup{name: g.name})
	return f.applyGroup(ctx, g, note)
}

func (f *fleet) applyGroup(ctx context.Context, g group, note groupNote) error {
	objects, err := g.objects()
	if err != nil {
		return err
	}
	note.Template, note.Size, note.Replace = g.template(), len(g.addresses), g.spec.Rollout.Strategy == spec.StrategyReplace
	encoded, err := json.Marshal(note)
	if err != nil {
		return err
	}
	objects[0].SetAnnotations(labels.Merge(objects[0].GetAnnotations(), map[string]string{annotationGroup: string(encoded)}))
	for i := range objects {
		if objects[i], err = f.apply(ctx, objects[i]); err != nil {
			return err
		}
	}
	if g.engine == spec.BackendTRTLLM && !note.Formed {
		return f.t.makeKeys(ctx, g, objects[0])
	}
	return nil
}

// leaveGroups is [pass.syncDeployment] for a part that may have had groups. They answer until the Deployment does, unless their room is needed first.
func (f *fleet) leaveGroups(ctx context.Context, m *manifest) (state rollout, report target.Report, err error) {
	if len(f.groups) > 0 && f.makesRoom(m) && f.deployment == nil {
		state = rollout{deployment: &appsv1.Deployment{}}
		return state, target.Report{Wanted: max(int(*m.spec.Replicas), 1), Recheck: recheckUnexplained}, f.dismiss(ctx, nil)
	}
	if state, report, err = f.syncDeployment(ctx, m); err != nil {
		return state, report, err
	}
	var former []*liveGroup
	if report.Available < report.Wanted {
		former = slices.DeleteFunc(slices.Clone(f.groups), func(g *liveGroup) bool { return g.workload == nil || !g.ready && !state.fresh })
	}
	if len(f.groups) > 0 {
		report.Recheck = target.Sooner(report.Recheck, recheckUnexplained)
		report.Ready = report.Ready && report.Wanted > 0 && !slices.ContainsFunc(f.groups, func(g *liveGroup) bool { return g.workload != nil })
	}
	if err := f.dismiss(ctx, former); err != nil || !report.Ready {
		return state, report, err
	}
	return state, report, f.pruneOwn(ctx, cluster.ScalingAdapters)
}

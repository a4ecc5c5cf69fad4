package buildjob

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// admitPlacement refuses what would take a confined pod to nodes that the operator did not give to builds.
func (e Engine) admitPlacement(asked spec.BuildJob) error {
	operators := e.Config.Build.Job.Value
	for _, key := range slices.Sorted(maps.Keys(operators.NodeSelector)) {
		if value, set := asked.NodeSelector[key]; set && value != operators.NodeSelector[key] {
			return fault.Permanent(fault.Forbidden, "build.job.nodeSelector would take the engine %s off the nodes with %s=%s; remove that key, "+otherwise,
				e.Kind.Name, key, operators.NodeSelector[key])
		}
	}
	for _, toleration := range asked.Tolerations {
		same := func(t corev1.Toleration) bool { return equality.Semantic.DeepEqual(t, toleration) }
		if !slices.ContainsFunc(operators.Tolerations, same) {
			return fault.Permanent(fault.Forbidden, "build.job.tolerations has one for %s, which would let the engine %s onto more nodes; remove it, "+otherwise,
				cmp.Or(toleration.Key, "every taint"), e.Kind.Name)
		}
	}
	return nil
}

// narrowed keeps a confined pod to the operator's nodes, among which a request may choose.
func (e Engine) narrowed(asked spec.BuildJob) spec.BuildJob {
	if e.confined() {
		operators := e.Config.Build.Job.Value
		asked.NodeSelector = labels.Merge(asked.NodeSelector, operators.NodeSelector)
		asked.Affinity = withRequired(asked.Affinity, operators.Affinity)
	}
	return asked
}

// withRequired adds to an affinity what another requires. It changes neither.
func withRequired(asked, kept *corev1.Affinity) *corev1.Affinity {
	if asked == nil || kept == nil || equality.Semantic.DeepEqual(asked, kept) {
		return cmp.Or(asked, kept)
	}
	both := asked.DeepCopy()
	if kept.NodeAffinity != nil {
		both.NodeAffinity = cmp.Or(both.NodeAffinity, &corev1.NodeAffinity{})
		required := &both.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		*required = intersection(*required, kept.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	if kept.PodAffinity != nil {
		both.PodAffinity = cmp.Or(both.PodAffinity, &corev1.PodAffinity{})
		required := &both.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		*required = append(*required, kept.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	if kept.PodAntiAffinity != nil {
		both.PodAntiAffinity = cmp.Or(both.PodAntiAffinity, &corev1.PodAntiAffinity{})
		required := &both.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		*required = append(*required, kept.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	return both
}

// intersection pairs the terms, since a node need match only one of a selector's.
func intersection(a, b *corev1.NodeSelector) *corev1.NodeSelector {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	both := &corev1.NodeSelector{}
	for _, x := range a.NodeSelectorTerms {
		for _, y := range b.NodeSelectorTerms {
			both.NodeSelectorTerms = append(both.NodeSelectorTerms, corev1.NodeSelectorTerm{
				MatchExpressions: slices.Concat(x.MatchExpressions, y.MatchExpressions), MatchFields: slices.Concat(x.MatchFields, y.MatchFields),
			})
		}
	}
	return both
}

// Package podset labels and selects the sets of pods that make up a service: each component's stable ones, canaries, splitters and workers.
package podset

import (
	"cmp"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
)

const labelComponent = "slipway.dev/component"

// Part is a set of a service's pods that has a workload of its own.
type Part string

// The parts.
const (
	Stable   Part = ""
	Canary   Part = "canary"
	Splitter Part = "splitter"
	// Worker is every pod of a group but its leader, which is [Stable].
	Worker Part = "worker"
)

// stableComponent stands for [Stable] in a component's labels, which a plain service's [kube.Labels] would otherwise select.
const stableComponent Part = "component"

// PartLabels selects the pods of one part of one component, and of no other. A plain service has the one component "", whose [Stable] ones are [kube.Labels].
func PartLabels(ref events.Ref, component string, part Part) map[string]string {
	labels := kube.Labels(ref)
	if component != "" {
		labels[labelComponent], part = component, cmp.Or(part, stableComponent)
	}
	if part != Stable {
		labels[kube.LabelKind] += "." + string(part)
	}
	return labels
}

// WhoeverManages returns a selector without the label that some controllers overwrite on the pods that they make.
func WhoeverManages(selector map[string]string) map[string]string {
	selector = maps.Clone(selector)
	delete(selector, kube.LabelManagedBy)
	return selector
}

// PartOf is the part whose labels a pod bears.
func PartOf(pod metav1.Object) Part {
	if _, part, _ := strings.Cut(pod.GetLabels()[kube.LabelKind], "."); Part(part) != stableComponent {
		return Part(part)
	}
	return Stable
}

// ComponentOf is the component whose labels an object or a pod bears, or "".
func ComponentOf(object metav1.Object) string { return object.GetLabels()[labelComponent] }

// AllParts selects the pods of every part of every component.
func AllParts(ref events.Ref) *metav1.LabelSelector {
	kinds := metav1.LabelSelectorRequirement{Key: kube.LabelKind, Operator: metav1.LabelSelectorOpIn}
	for _, part := range []Part{Stable, Canary, Splitter, stableComponent, Worker} {
		kinds.Values = append(kinds.Values, PartLabels(ref, "", part)[kube.LabelKind])
	}
	others := kube.Labels(ref)
	delete(others, kube.LabelKind)
	return &metav1.LabelSelector{MatchLabels: others, MatchExpressions: []metav1.LabelSelectorRequirement{kinds}}
}

// AllPartsOf selects the pods of every part of one component.
func AllPartsOf(ref events.Ref, component string) *metav1.LabelSelector {
	selector := AllParts(ref)
	if component != "" {
		selector.MatchLabels[labelComponent] = component
	} else {
		selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: labelComponent, Operator: metav1.LabelSelectorOpDoesNotExist})
	}
	return selector
}

// WithLabels returns a user's labels with the part's, and without any that would name another owner.
func WithLabels(theirs map[string]string, ref events.Ref, component string, part Part) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, theirs)
	delete(labels, labelComponent)
	delete(labels, kube.LabelNamespace)
	maps.Copy(labels, PartLabels(ref, component, part))
	return labels
}

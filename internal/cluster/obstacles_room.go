package cluster

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-ml/slipway/internal/fault"
)

// Remedies says what a user can change about a pod for which there is no room.
type Remedies struct {
	// Resources names the field or setting that sizes the pod.
	Resources string
	// Placement is the parent of its nodeSelector, affinity and tolerations, such as "spec".
	Placement string
	// Replaced are the pods that a rolling update stops only once this one is ready.
	Replaced []*corev1.Pod
}

const replaceAdvice = "set spec.rollout.strategy: Replace, which stops the old pods first"

var (
	// afterVerdict is where the scheduler goes on to what it tried next.
	afterVerdict  = regexp.MustCompile(`[.,]? (no new claims to deallocate|preemption:).*`)
	insufficient  = regexp.MustCompile(`Insufficient ([^\s,]+)`)
	quotaExceeded = regexp.MustCompile(`exceeded quota: ([^,]+), requested: (\S+), used: (\S+), limited: (\S+)`)
	quotaUnmet    = regexp.MustCompile(`failed quota: ([^:]+): must specify (.+)`)
)

// schedulerSays is why the scheduler has found no node for the pod, or "".
func schedulerSays(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return Clause(afterVerdict.ReplaceAllString(c.Message, ""))
		}
	}
	return ""
}

// Unschedulable explains a pod that no node takes, and is nil for any other.
func (r Remedies) Unschedulable(pod *corev1.Pod) *fault.Error {
	why := schedulerSays(pod)
	if why == "" {
		return nil
	}
	var asks, advice []string
	short := insufficient.FindAllStringSubmatch(why, -1)
	for _, match := range short {
		name := corev1.ResourceName(match[1])
		asked := requested(pod, name)
		asks = append(asks, fmt.Sprintf("%s of %s", &asked, name))
		if len(advice) == 0 && r.wouldFree(name, asked) {
			advice = append(advice, replaceAdvice)
		}
	}
	if len(short) > 0 {
		advice = append(advice, "ask for less in "+r.Resources)
	}
	if strings.Contains(why, "node affinity/selector") {
		if len(pod.Spec.NodeSelector) > 0 {
			asks = append(asks, "a node with "+labels.FormatLabels(pod.Spec.NodeSelector))
		}
		advice = append(advice, fmt.Sprintf("correct %s.nodeSelector or %[1]s.affinity", r.Placement))
	}
	if strings.Contains(why, "untolerated taint") {
		advice = append(advice, "add the taint to "+r.Placement+".tolerations")
	}
	if len(advice) == 0 {
		advice = append(advice, "check the placement in "+r.Placement)
	}
	who := "pod " + pod.Name
	if len(asks) > 0 {
		who += ", which asks for " + strings.Join(asks, " and ")
	}
	return fault.Transient(fault.Unschedulable, "no node can run %s (%s); %s, or add a node that fits", who, why, strings.Join(advice, ", or "))
}

// wouldFree reports whether stopping the old pods is likely to make room: they hold a device, or as much as is asked.
func (r Remedies) wouldFree(name corev1.ResourceName, asked resource.Quantity) bool {
	var held resource.Quantity
	for _, pod := range r.Replaced {
		held.Add(requested(pod, name))
	}
	return !held.IsZero() && (strings.Contains(string(name), "/") || held.Cmp(asked) >= 0)
}

// requested is what the scheduler sets aside for a pod.
func requested(pod *corev1.Pod, name corev1.ResourceName) resource.Quantity {
	var running, peak resource.Quantity
	for i, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		with := running.DeepCopy()
		with.Add(c.Resources.Requests[name])
		if with.Cmp(peak) > 0 {
			peak = with.DeepCopy()
		}
		if i >= len(pod.Spec.InitContainers) || c.RestartPolicy != nil {
			running = with
		}
	}
	peak.Add(pod.Spec.Overhead[name])
	return peak
}

// Refused explains the message with which the API server refused to make a pod. what is such as "a new pod".
func (r Remedies) Refused(what, message string) *fault.Error {
	message = Clause(message)
	if m := quotaExceeded.FindStringSubmatch(message); m != nil {
		advice := "raise the quota"
		if !strings.HasPrefix(m[2], "pods=") && !strings.HasPrefix(m[2], "count/") {
			advice += ", or ask for less in " + r.Resources
		}
		if len(r.Replaced) > 0 {
			advice += ", or " + replaceAdvice
		}
		return fault.Transient(fault.QuotaExceeded, "the quota %s has no room for %s, which asks for %s with %s used of %s; %s", m[1], what, m[2], m[3], m[4], advice)
	}
	if m := quotaUnmet.FindStringSubmatch(message); m != nil {
		return fault.Transient(fault.QuotaExceeded, "the quota %s refuses %s, which does not set %s; set that in %s, or give the namespace a LimitRange with defaults",
			m[1], what, strings.ReplaceAll(m[2], ";", ","), r.Resources)
	}
	// Each try has another pod's name before this.
	_, cause, _ := strings.Cut(message, " is forbidden: ")
	advice := "correct the document, or the namespace's policy"
	if strings.Contains(message, "error looking up service account") {
		advice = "create the ServiceAccount, or correct serviceAccountName"
	}
	return fault.Transient(fault.PodRefused, "the cluster refuses %s: %s; %s", what, cmp.Or(cause, message), advice)
}

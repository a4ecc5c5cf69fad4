package kubernetes

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

// rollout is a Deployment and its pods, as they were just read.
type rollout struct {
	deployment *appsv1.Deployment
	pods       []*corev1.Pod
	// template marks the goal's pods. They are fresh unless the serving revision has the same ones.
	template string
	fresh    bool
	// replicas is how a host's pods, of every part, stand with their models.
	replicas []target.Replica
}

// report counts the goal's pods, and is Ready if they alone take requests. With no replicas, every pod must be gone.
func (r rollout) report(now time.Time) target.Report {
	wanted, status := *r.deployment.Spec.Replicas, r.deployment.Status
	report := target.Report{Wanted: int(wanted)}
	settled := r.observed() && status.Replicas == wanted && status.UpdatedReplicas == wanted && status.AvailableReplicas == wanted
	for _, pod := range r.pods {
		switch {
		case wanted == 0 && pod.DeletionTimestamp != nil:
			settled = false
		case cluster.Ended(pod):
		case r.current(pod):
			if podReady(pod) {
				report.Available++
			}
		case pod.DeletionTimestamp == nil:
			settled = false
		case pod.Annotations[annotationTemplate] != r.template:
			if left := drainLeft(pod, now); left > 0 {
				settled = false
				report.Recheck = max(report.Recheck, left)
			}
		}
	}
	report.Ready = settled && report.Available == report.Wanted
	return report
}

// answers reports whether any of the pods takes requests, whatever its template.
func (r rollout) answers() bool {
	return slices.ContainsFunc(r.pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && podReady(pod) })
}

// answeredBefore reports whether any of the pods has been ready since before that time.
func (r rollout) answeredBefore(at time.Time) bool {
	for _, pod := range r.pods {
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && c.LastTransitionTime.Time.Before(at) {
				return true
			}
		}
	}
	return false
}

// answering counts the pods of the goal's revision that take requests, those that a restart has yet to replace too.
func (r rollout) answering() (count int) {
	for _, pod := range r.pods {
		if revisionOf(pod.Annotations[annotationTemplate]) == revisionOf(r.template) && pod.DeletionTimestamp == nil && podReady(pod) {
			count++
		}
	}
	return min(count, int(*r.deployment.Spec.Replicas))
}

// observed reports whether the Deployment's status is about its present spec.
func (r rollout) observed() bool {
	return r.deployment.Status.ObservedGeneration >= r.deployment.Generation
}

// current reports whether the pod is one of the goal's, and is meant to stay.
func (r rollout) current(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Annotations[annotationTemplate] == r.template
}

func podReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// drainLeft is how much longer a terminating pod may take new requests.
func drainLeft(pod *corev1.Pod, now time.Time) time.Duration {
	if cluster.ServerStatus(pod).State.Running == nil {
		return 0
	}
	// The timestamp is the end of the grace period, cut to a whole second.
	began := pod.DeletionTimestamp.Add(time.Second)
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		began = began.Add(-time.Duration(*grace) * time.Second)
	}
	return began.Add(drain).Sub(now)
}

package cluster

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/fault"
)

// Warning returns the message of the object's latest warning event that has one of the reasons.
// It only adds to an explanation, so it is empty if events cannot be read.
func (c *Cluster) Warning(ctx context.Context, object metav1.Object, reasons ...string) string {
	return latest(c.events(ctx, object), func(e *corev1.Event) bool {
		return e.Type == corev1.EventTypeWarning && slices.Contains(reasons, e.Reason)
	})
}

// Probes returns the last failure of a container's probes that the kubelet recorded, and
// whether it has killed the container for one. Like [Cluster.Warning] it never fails.
func (c *Cluster) Probes(ctx context.Context, pod *corev1.Pod, container string) (failure string, killed bool) {
	events := slices.DeleteFunc(c.events(ctx, pod), func(e *corev1.Event) bool {
		return !strings.HasSuffix(e.InvolvedObject.FieldPath, "{"+container+"}")
	})
	killed = slices.ContainsFunc(events, func(e *corev1.Event) bool { return e.Reason == "Killing" && strings.Contains(e.Message, " probe") })
	return latest(events, func(e *corev1.Event) bool { return e.Reason == "Unhealthy" }), killed
}

func (c *Cluster) events(ctx context.Context, object metav1.Object) []*corev1.Event {
	found, _ := list[corev1.Event](ctx, c, corev1.SchemeGroupVersion.WithResource("events"), object.GetNamespace(),
		metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(object.GetUID())})
	return found
}

func latest(events []*corev1.Event, wanted func(*corev1.Event) bool) string {
	var last *corev1.Event
	for _, e := range events {
		// Times are in whole seconds, and events are listed in the order in which they first came.
		if wanted(e) && (last == nil || !e.LastTimestamp.Before(&last.LastTimestamp)) {
			last = e
		}
	}
	if last == nil {
		return ""
	}
	return Clause(last.Message)
}

// HiddenObstacle says what keeps a pod from starting where its own status does not: a claim, a mount or its sandbox.
func (c *Cluster) HiddenObstacle(ctx context.Context, pod *corev1.Pod) *fault.Error {
	if pod.Status.Phase != corev1.PodPending {
		return nil
	}
	if pod.Spec.NodeName == "" {
		return c.claimProblem(ctx, pod)
	}
	// A sandbox is made only once every volume is mounted, so older warnings no longer hold.
	if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReadyToStartContainers && c.Status == corev1.ConditionTrue
	}) {
		return nil
	}
	if why := c.Warning(ctx, pod, "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"); why != "" {
		return setupProblem(pod, why)
	}
	return nil
}

func (c *Cluster) claimProblem(ctx context.Context, pod *corev1.Pod) *fault.Error {
	// Some claims are bound only once their pod has a node, and are then not the cause.
	why := strings.ToLower(schedulerSays(pod))
	blamed := why == "" || strings.Contains(why, "persistentvolumeclaim") || strings.Contains(why, "persistent volume")
	for _, volume := range pod.Spec.Volumes {
		var name string
		switch {
		case volume.PersistentVolumeClaim != nil:
			name = volume.PersistentVolumeClaim.ClaimName
		case volume.Ephemeral != nil:
			name = pod.Name + "-" + volume.Name
		default:
			continue
		}
		const advice = "check its storageClassName, which for the store is kubernetes.store.storageClass"
		switch claim, err := c.ClaimsIn(pod.Namespace).Get(ctx, name); {
		case err != nil, claim == nil && volume.Ephemeral != nil:
			return nil
		case claim == nil || claim.DeletionTimestamp != nil:
			return fault.Transient(fault.ClaimUnbound,
				"the claim %s/%s does not exist or is being deleted; create it, or correct its name in spec.volumes or the model's uri", pod.Namespace, name)
		case claim.Status.Phase != corev1.ClaimBound && blamed:
			if why := c.Warning(ctx, claim, "ProvisioningFailed", "FailedBinding", "VolumeMismatch", "ClaimLost"); why != "" {
				return fault.Transient(fault.ClaimUnbound, "the claim %s/%s is not bound: %s; %s", pod.Namespace, name, why, advice)
			}
			return fault.Transient(fault.ClaimUnbound, "the claim %s/%s is not bound yet; if that lasts, %s", pod.Namespace, name, advice)
		}
	}
	return nil
}

// Ended reports whether a pod will run nothing more. It may stay listed, as an evicted one does.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Clause fits a message of Kubernetes into a sentence.
func Clause(message string) string { return strings.TrimRight(message, ". \n") }

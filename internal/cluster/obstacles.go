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
	found, _ := list[corev1.Event](ctx, c, corev1.SchemeGroupVersion.WithResource("events"), object.GetNamespace(),
		metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(object.GetUID())})
	found = slices.DeleteFunc(found, func(e *corev1.Event) bool { return !slices.Contains(reasons, e.Reason) })
	if len(found) == 0 {
		return ""
	}
	return Clause(slices.MaxFunc(found, func(a, b *corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) }).Message)
}

// VolumeProblem says which claim or Secret keeps a pod from starting, if one does. The pod's own status names neither.
func (c *Cluster) VolumeProblem(ctx context.Context, pod *corev1.Pod) *fault.Error {
	if pod.Status.Phase != corev1.PodPending {
		return nil
	}
	if pod.Spec.NodeName == "" {
		return c.claimProblem(ctx, pod)
	}
	// A sandbox is made only once every volume is mounted, so older warnings no longer hold.
	mounted := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReadyToStartContainers && c.Status == corev1.ConditionTrue
	})
	if mounted {
		return nil
	}
	if why := c.Warning(ctx, pod, "FailedMount", "FailedAttachVolume"); why != "" {
		return fault.Transient(fault.PodRefused, "a volume of pod %s cannot be mounted: %s; create what is missing, or correct the document", pod.Name, why)
	}
	return nil
}

func (c *Cluster) claimProblem(ctx context.Context, pod *corev1.Pod) *fault.Error {
	// Some claims are bound only once their pod has a node, and are then not the cause.
	why := strings.ToLower(Unschedulable(pod))
	blamed := why == "" || strings.Contains(why, "persistentvolumeclaim") || strings.Contains(why, "persistent volume")
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		name := volume.PersistentVolumeClaim.ClaimName
		switch claim, err := c.ClaimsIn(pod.Namespace).Get(ctx, name); {
		case err != nil:
			return nil
		case claim == nil || claim.DeletionTimestamp != nil:
			return fault.Transient(fault.Unschedulable,
				"the claim %s/%s does not exist or is being deleted; create it, or correct its name", pod.Namespace, name)
		case claim.Status.Phase != corev1.ClaimBound && blamed:
			if why := c.Warning(ctx, claim, "ProvisioningFailed", "FailedBinding", "VolumeMismatch", "ClaimLost"); why != "" {
				return fault.Transient(fault.Unschedulable, "the claim %s/%s is not bound: %s; check its storage class", pod.Namespace, name, why)
			}
			return fault.Transient(fault.Unschedulable, "the claim %s/%s is not bound yet; if that lasts, check its storage class", pod.Namespace, name)
		}
	}
	return nil
}

// Unschedulable is why the scheduler has found no node for the pod, or "".
func Unschedulable(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return Clause(c.Message)
		}
	}
	return ""
}

// WaitingProblem says why a container cannot be started, if its status shows that. who names it.
func WaitingProblem(who string, status corev1.ContainerStatus) *fault.Error {
	waiting := status.State.Waiting
	if waiting == nil {
		return nil
	}
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
		return fault.Transient(fault.ImagePullFailed,
			"the image of %s cannot be pulled: %s; check that the nodes reach the registry, and kubernetes.registrySecret", who, Clause(waiting.Message))
	case "CreateContainerConfigError", "CreateContainerError":
		return fault.Transient(fault.PodRefused, "%s cannot be created: %s; create what is missing, or correct the document", who, Clause(waiting.Message))
	}
	return nil
}

// Ended reports whether a pod will run nothing more.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Clause fits a message of Kubernetes into a sentence.
func Clause(message string) string { return strings.TrimRight(message, ". \n") }

package fetchjob

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/job"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
)

// annotationHost, with a host's name after it, keeps an unbound claim for pods that are yet to come.
const annotationHost = "host.slipway.dev/"

// Reserve sees that the store claim is there for the pods of a host.
func (r *Runner) Reserve(ctx context.Context, rev *revision.Revision, out Output) error {
	claim, err := r.claimFor(ctx, rev, 0, out)
	if err != nil || !neverBound(claim) {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "true"}}}`, annotationHost+rev.Ref.Name)
	if err := r.cluster.ClaimsIn(claim.Namespace).Patch(ctx, claim.Name, patch); err != nil {
		return cluster.Unavailable(err)
	}
	return nil
}

// reservedBesides reports whether a host other than the service has reserved the claim.
func reservedBesides(claim *corev1.PersistentVolumeClaim, ref events.Ref) bool {
	for key := range claim.Annotations {
		if host, ok := strings.CutPrefix(key, annotationHost); ok && events.ModelService(claim.Namespace, host) != ref {
			return true
		}
	}
	return false
}

// claimFor returns the revision's store claim once it has the size that is needed. It
// never waits for a claim to be bound, which some are only when a pod uses them.
func (r *Runner) claimFor(ctx context.Context, rev *revision.Revision, need int64, out Output) (*corev1.PersistentVolumeClaim, error) {
	namespace, name, class := rev.Ref.Namespace, rev.Defaults.StoreClaim, r.config.Kubernetes.Store.StorageClass
	if name == "" {
		return nil, fault.Permanent(fault.Unsupported,
			"volume delivery needs a store; use delivery: init, or have the operator set kubernetes.store.claim or kubernetes.store.storageClass")
	}
	claims := r.cluster.ClaimsIn(namespace)
	for began := time.Now(); ; {
		claim, err := claims.Get(ctx, name)
		switch {
		case err != nil:
			return nil, cluster.Unavailable(err)
		case claim == nil && class == "":
			return nil, fault.Transient(fault.ClaimUnbound,
				"the claim %s/%s, which kubernetes.store.claim names, does not exist; create it, or have the operator set kubernetes.store.storageClass", namespace, name)
		case claim == nil:
			err = r.makeClaim(ctx, namespace, name, need, out)
		case claim.DeletionTimestamp != nil:
			if time.Since(began) > lingering {
				return nil, fault.Transient(fault.ClaimUnbound, "the claim %s/%s is being deleted; remove the pods that still use it", namespace, name)
			}
		case neverBound(claim) && class != "" && claim.Spec.StorageClassName != nil && *claim.Spec.StorageClassName != class:
			// The operator has corrected the class, which a claim cannot change.
			err = r.dropClaim(ctx, claim)
		case claim.Status.Phase != corev1.ClaimBound || sizeOf(claim) >= need:
			return claim, nil
		case claim.Spec.Resources.Requests.Storage().Value() < need:
			err = r.expand(ctx, claim, need, out)
		case claim.Status.AllocatedResourceStatuses[corev1.ResourceStorage] == corev1.PersistentVolumeClaimControllerResizeInfeasible:
			return nil, tooSmall(claim, need, "its driver cannot expand it that far")
		case time.Since(began) > r.jobs.Patience:
			return nil, fault.Transient(fault.NoSpace, "%w", tooSmall(claim, need, "its expansion has not finished"))
		}
		if err != nil {
			return nil, err
		}
		if err := job.Pause(ctx, began); err != nil {
			return nil, err
		}
	}
}

func (r *Runner) makeClaim(ctx context.Context, namespace, name string, need int64, out Output) error {
	store := r.config.Kubernetes.Store
	size, err := resource.ParseQuantity(store.Size)
	if err != nil {
		return fault.Permanent(fault.Unsupported, "kubernetes.store.size is %q, which is no quantity; have the operator correct it", store.Size)
	}
	if size.Value() < need {
		size = *roomFor(need)
	}
	_, err = r.cluster.ClaimsIn(namespace).Create(ctx, &corev1.PersistentVolumeClaim{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: kube.ManagedLabels()},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany},
			StorageClassName: &store.StorageClass,
			Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
		},
	})
	if err == nil {
		out.note(fmt.Sprintf("made the claim %s: %s of class %s", name, &size, store.StorageClass))
	} else if !apierrors.IsAlreadyExists(err) {
		return cluster.NotCreated("the claim "+namespace+"/"+name, namespace, err)
	}
	return nil
}

// expand asks for more room, unless the claim has changed since it was read.
func (r *Runner) expand(ctx context.Context, claim *corev1.PersistentVolumeClaim, need int64, out Output) error {
	size := roomFor(need)
	patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q}, "spec": {"resources": {"requests": {"storage": %q}}}}`, claim.ResourceVersion, size)
	switch err := r.cluster.ClaimsIn(claim.Namespace).Patch(ctx, claim.Name, patch); {
	case err == nil:
		out.note(fmt.Sprintf("expanding the claim %s to %s", claim.Name, size))
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err):
		return tooSmall(claim, need, "it cannot be expanded: "+err.Error())
	case !apierrors.IsConflict(err):
		return cluster.Unavailable(err)
	}
	return nil
}

// dropUnboundClaim removes a claim that Slipway made, if it holds nothing and no Job or other host waits for it.
func (r *Runner) dropUnboundClaim(ctx context.Context, deleted events.Ref) error {
	namespace, store := deleted.Namespace, r.config.Kubernetes.Store
	if store.StorageClass == "" {
		return nil
	}
	claim, err := r.cluster.ClaimsIn(namespace).Get(ctx, store.ClaimName())
	if err != nil {
		return cluster.Unavailable(err)
	}
	if claim == nil || !neverBound(claim) || reservedBesides(claim, deleted) {
		return nil
	}
	jobs, err := r.cluster.JobsIn(namespace).List(ctx, roleSeed.Selector())
	if err != nil {
		return cluster.Unavailable(err)
	}
	if len(jobs) > 0 {
		return nil
	}
	return r.dropClaim(ctx, claim)
}

// dropClaim leaves a claim that has changed since it was read, as by being bound.
func (r *Runner) dropClaim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if err := r.cluster.ClaimsIn(claim.Namespace).Delete(ctx, claim.Name, cluster.Unchanged(claim)); err != nil && !apierrors.IsConflict(err) {
		return cluster.Unavailable(err)
	}
	return nil
}

// neverBound reports whether the claim is Slipway's and cannot hold any data.
func neverBound(claim *corev1.PersistentVolumeClaim) bool {
	return kube.IsManaged(claim) && claim.Status.Phase == corev1.ClaimPending && claim.Spec.VolumeName == ""
}

// awaitsPod reports whether the last step of an expansion is taken when a pod mounts the claim.
func awaitsPod(claim *corev1.PersistentVolumeClaim) bool {
	return slices.ContainsFunc(claim.Status.Conditions, func(c corev1.PersistentVolumeClaimCondition) bool {
		return c.Type == corev1.PersistentVolumeClaimFileSystemResizePending && c.Status == corev1.ConditionTrue
	})
}

// sizeOf is what the claim holds, or will once a pod mounts it.
func sizeOf(claim *corev1.PersistentVolumeClaim) int64 {
	if claim.Status.Phase != corev1.ClaimBound || awaitsPod(claim) {
		return claim.Spec.Resources.Requests.Storage().Value()
	}
	return claim.Status.Capacity.Storage().Value()
}

// roomFor adds a tenth for the file system's own use, and rounds up to whole GiB.
func roomFor(need int64) *resource.Quantity {
	return resource.NewQuantity(((need+need/10)>>30+1)<<30, resource.BinarySI)
}

func tooSmall(claim *corev1.PersistentVolumeClaim, need int64, why string) error {
	return fault.Permanent(fault.NoSpace, "the claim %s/%s has %s and needs %s (%d bytes), and %s; run `slipway gc`, or give the namespace a larger claim",
		claim.Namespace, claim.Name, humanize.IBytes(uint64(sizeOf(claim))), humanize.IBytes(uint64(need)), need, why)
}

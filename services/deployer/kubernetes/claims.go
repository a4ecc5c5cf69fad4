package kubernetes

import (
	"context"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
)

// annotationKeep says whether a claim outlives its service.
const annotationKeep = "slipway.dev/keep"

// renderClaims makes those that the revision asks to have created. They hold data, so no rollout, failed or not, deletes one.
func renderClaims(rev *revision.Revision) (claims []*kube.Object, err error) {
	for _, asked := range rev.Document.Spec.Claims {
		if !asked.Create {
			continue
		}
		claim := &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: rev.Ref.Namespace, Name: asked.Name,
				Labels:      podset.WithLabels(rev.Document.Metadata.Labels, rev.Ref, "", podset.Stable),
				Annotations: map[string]string{annotationKeep: strconv.FormatBool(asked.Keep)},
			},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: asked.AccessModes,
				Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *asked.Size}},
			},
		}
		if asked.AccessModes == nil {
			claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
		}
		if asked.StorageClassName != "" {
			claim.Spec.StorageClassName = &asked.StorageClassName
		}
		object, err := encode(claim)
		if err != nil {
			return nil, err
		}
		claims = append(claims, object)
	}
	return claims, nil
}

func (t *Target) syncClaims(ctx context.Context, rev *revision.Revision) error {
	claims, err := renderClaims(rev)
	if err != nil {
		return err
	}
	for _, want := range claims {
		live, err := t.cluster.Client.Get(ctx, want.Resource, want.GetNamespace(), want.GetName())
		if err != nil {
			return cluster.Unavailable(err)
		}
		// Pods that have it mounted keep it, and go on.
		if live != nil && live.GetDeletionTimestamp() != nil {
			continue
		}
		neverShrink(want, live)
		if _, err := t.cluster.Client.Apply(ctx, want, live); err != nil {
			return explain(want, err)
		}
	}
	return nil
}

// neverShrink keeps the size that a claim has grown to, since Kubernetes would refuse a rollback to less. live may be nil.
func neverShrink(want, live *kube.Object) {
	path := []string{"spec", "resources", "requests", "storage"}
	size := func(claim *kube.Object) resource.Quantity {
		text, _, _ := unstructured.NestedString(claim.Object, path...)
		quantity, _ := resource.ParseQuantity(text) // the API server, or validation, has read it
		return quantity
	}
	if live == nil {
		return
	}
	if has := size(live); has.Cmp(size(want)) > 0 {
		_ = unstructured.SetNestedField(want.Object, has.String(), path...) // the path was rendered
	}
}

// removeClaims deletes those that any revision of the service has made, but for the ones to keep.
func (t *Target) removeClaims(ctx context.Context, ref events.Ref) error {
	found, err := t.cluster.Client.Dynamic.Resource(cluster.Claims).Namespace(ref.Namespace).
		List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(kube.Labels(ref))})
	if apierrors.IsForbidden(err) {
		return nil // then Slipway has made none
	} else if err != nil {
		return cluster.Unavailable(err)
	}
	for i := range found.Items {
		claim := &kube.Object{Resource: cluster.Claims, Unstructured: &found.Items[i]}
		if claim.GetAnnotations()[annotationKeep] != strconv.FormatBool(false) {
			continue
		}
		if err := t.cluster.Client.Delete(ctx, claim, metav1.DeletePropagationBackground); err != nil {
			return explain(claim, err)
		}
	}
	return nil
}

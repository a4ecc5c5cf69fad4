package kubernetes

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
)

// conflictTries is generous because controllers write an object's status in bursts.
const conflictTries = 10

// guarded reads the service's objects and acts on them, unless one bears a newer order.
// Each write holds only if its object is still as read; if not, all starts again.
func guarded[T any](ctx context.Context, t *Target, ref events.Ref, order revision.Order, act func(context.Context, cluster.Objects) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, cluster.RequestTimeout)
	defer cancel()
	var none T
	for try := 1; ; try++ {
		live, err := t.cluster.Objects(ctx, ref)
		if err != nil {
			return none, err
		}
		for _, object := range live.Owned(ref) {
			if stamp := cluster.StampOf(object); order.Before(stamp.Order) {
				return none, fault.Transient(fault.Superseded, "%s was written for a later goal, at revision %d, and is left as it is",
					describe(object), stamp.Order.Newest)
			}
		}
		result, err := act(ctx, live)
		if !apierrors.IsConflict(err) || try == conflictTries {
			return result, err
		}
	}
}

func (t *Target) apply(ctx context.Context, want *kube.Object, live cluster.Objects) (*kube.Object, error) {
	applied, err := t.cluster.Client.Apply(ctx, want, live[want.Resource])
	if err != nil {
		return nil, explain(want, err)
	}
	if before := live[want.Resource]; before == nil || before.GetResourceVersion() != applied.GetResourceVersion() {
		t.logWrite(applied, "applied")
	}
	return applied, nil
}

func (t *Target) delete(ctx context.Context, objects ...*kube.Object) error {
	for _, object := range objects {
		if object.GetDeletionTimestamp() != nil {
			continue
		}
		dependents := metav1.DeletePropagationBackground
		if object.Resource == cluster.Deployments {
			// It then outlives its ReplicaSets, so none can make a pod after the service looks gone.
			dependents = metav1.DeletePropagationForeground
		}
		if err := t.cluster.Client.Delete(ctx, object, dependents); err != nil {
			return explain(object, err)
		}
		t.logWrite(object, "deleted")
	}
	return nil
}

func (t *Target) logWrite(object *kube.Object, what string) {
	ref, _ := kube.Owner(object)
	t.log.Info().Str("namespace", ref.Namespace).Str("name", ref.Name).Int("revision", cluster.StampOf(object).Revision).
		Str("object", object.GetKind()).Msg(what)
}

// explain classifies the failure of a write.
func explain(object *kube.Object, err error) error {
	namespace := object.GetNamespace()
	switch {
	case errors.Is(err, kube.ErrForeign):
		return fault.Permanent(fault.ObjectConflict,
			"%s exists and Slipway did not create it for this service; delete it, or give the service another name", describe(object))
	case namespaceMissing(err):
		return fault.Permanent(fault.NamespaceNotFound, "namespace %q does not exist; create it with: kubectl create namespace %s", namespace, namespace)
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return fault.Permanent(fault.NamespaceNotFound,
			"namespace %q is being deleted; once it is gone, create it with: kubectl create namespace %s", namespace, namespace)
	case apierrors.IsConflict(err):
		return fault.Transient(fault.ObjectConflict, "%s keeps changing while Slipway writes it: %w", describe(object), err)
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsForbidden(err), apierrors.IsRequestEntityTooLargeError(err),
		// Server-side apply reports an object that breaks the schema, say by a repeated key, as its own fault.
		strings.Contains(err.Error(), "failed to create typed patch object"):
		return fault.Permanent(fault.ObjectRefused, "the cluster refuses %s: %w; correct the document, or the rule that forbids it", describe(object), err)
	}
	return cluster.Unavailable(err)
}

func namespaceMissing(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces"
}

func describe(object *kube.Object) string {
	return object.GetKind() + " " + object.GetNamespace() + "/" + object.GetName()
}

package resources

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/intake"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

const (
	finalizer    = "slipway.dev/service"
	fieldManager = "slipway"
)

var errStale = errors.New("the resource has changed since it was read")

// reconcile has a resource's generation requested, and shows how far that has come. It returns
// when to look again even if nothing changes, or 0. A stale cache can at worst delay it:
// writes to the resource carry its version, and those to the record follow a fresh read.
func (c *controller) reconcile(ctx context.Context, ref events.Ref) (time.Duration, error) {
	if err := c.wakeGuests(ctx, ref); err != nil {
		return 0, err
	}
	resource := c.cached(ref)
	if resource == nil || resource.GetDeletionTimestamp() != nil && !slices.Contains(resource.GetFinalizers(), finalizer) {
		return 0, c.release(ctx, ref)
	}
	in, refusal := requestOf(resource, c.Config.Limits)
	switch {
	case refusal != nil:
		return 0, c.show(ctx, resource, refused(ref, fault.Of(refusal)))
	case !slices.Contains(resource.GetFinalizers(), finalizer):
		// Its watch brings the resource round again.
		return 0, c.setFinalizers(ctx, resource, append(resource.GetFinalizers(), finalizer))
	}
	if dismissed, err := c.followHost(ctx, resource, in.Cause.Key); dismissed || err != nil {
		return 0, err
	}
	err := c.request(ctx, resource, in)
	if err != nil && fault.Of(err).Reason != fault.RateLimited {
		return 0, err
	}
	var now report
	if err := c.Store.View(ctx, func(tx *state.Tx) error {
		now = c.report(tx, resource, in.Cause.Key)
		return nil
	}); err != nil {
		return 0, err
	}
	if now.removed {
		return 0, c.setFinalizers(ctx, resource, slices.DeleteFunc(resource.GetFinalizers(), func(f string) bool { return f == finalizer }))
	}
	if err != nil {
		now.Reason, now.Message = fault.RateLimited, "waiting, since the namespace has sent more than limits.requestRate allows"
	}
	return now.recheck(), c.show(ctx, resource, now)
}

// request makes the resource the service's owner, and submits its generation unless that was done before.
func (c *controller) request(ctx context.Context, resource *unstructured.Unstructured, in intake.Event) error {
	var owns, known bool
	labels := labelsOf(resource)
	err := c.Store.View(ctx, func(tx *state.Tx) error {
		svc := tx.Service(in.Ref)
		owns = svc.Owner != nil && svc.Owner.Request == in.Cause.Key && (svc.Life != state.Present || maps.Equal(svc.Labels, labels))
		known = tx.Request(in.Ref.Namespace, in.Cause.Key) != nil
		return nil
	})
	if err != nil || owns && known {
		return err
	}
	live, err := c.in(in.Ref.Kind, in.Ref.Namespace).Get(ctx, in.Ref.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if live.GetResourceVersion() != resource.GetResourceVersion() {
		return errStale
	}
	err = c.change(ctx, in.Ref, func(svc *state.Service) {
		if svc.Owner == nil || svc.Owner.Request != in.Cause.Key {
			svc.Owner = &state.Owner{UID: string(resource.GetUID()), Request: in.Cause.Key, Deleting: in.Name == events.RequestDeleted}
		}
		// A change of labels is no new generation, and selectors should see it all the same.
		if svc.Life == state.Present {
			svc.Labels = labels
		}
	})
	if err != nil || known {
		return err
	}
	return c.door.Submit(ctx, in, api.Requester{Name: authorOf(resource), Via: api.ViaResource})
}

// release frees a service whose resource has gone. If its finalizer was taken off by hand, the service goes on running.
func (c *controller) release(ctx context.Context, ref events.Ref) error {
	var owner *state.Owner
	err := c.Store.View(ctx, func(tx *state.Tx) error {
		owner = tx.Service(ref).Owner
		return nil
	})
	if err != nil || owner == nil {
		return err
	}
	live, err := c.cluster.Client.Get(ctx, cluster.ResourceOf(ref.Kind), ref.Namespace, ref.Name)
	if err != nil || live != nil && string(live.GetUID()) == owner.UID {
		return err
	}
	return c.change(ctx, ref, func(svc *state.Service) { svc.Owner = nil })
}

func (c *controller) change(ctx context.Context, ref events.Ref, edit func(*state.Service)) error {
	return c.Commit(ctx, func(tx *state.Tx) error {
		svc := tx.Service(ref)
		edit(svc)
		tx.PutService(svc)
		return tx.Fence(c.claim)
	})
}

func (c *controller) setFinalizers(ctx context.Context, resource *unstructured.Unstructured, finalizers []string) error {
	return patch(ctx, c, resource, "/metadata/finalizers", finalizers)
}

// patch replaces one field, unless the resource has changed since it was read.
func patch[T []string | api.ResourceStatus](ctx context.Context, c *controller, resource *unstructured.Unstructured, path string, value T, subresource ...string) error {
	data, err := json.Marshal([]map[string]any{
		{"op": "replace", "path": "/metadata/resourceVersion", "value": resource.GetResourceVersion()},
		{"op": "add", "path": path, "value": value},
	})
	if err == nil {
		_, err = c.in(resource.GetKind(), resource.GetNamespace()).Patch(ctx, resource.GetName(), types.JSONPatchType, data, metav1.PatchOptions{FieldManager: fieldManager}, subresource...)
	}
	return err
}

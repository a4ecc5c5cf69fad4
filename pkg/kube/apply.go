package kube

import (
	"context"
	"encoding/json"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// ErrForeign means that the name is taken by an object that is not the service's.
var ErrForeign = errors.New("the object exists and Slipway did not create it for this service")

// Object is a Kubernetes object with the resource that serves it.
type Object struct {
	Resource schema.GroupVersionResource
	*unstructured.Unstructured
}

// Get reads an object from the API server, never from a cache. It returns nil if there is none.
func (c *Client) Get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*Object, error) {
	live, err := c.Dynamic.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &Object{resource, live}, nil
}

// Apply makes an object as wanted by server-side apply, and returns it. Live is what
// [Client.Get] gave; if the object has since been made, changed or deleted, the error is a conflict.
//
// Nothing is sent if live was last applied from the same object and none of those
// fields has been edited. An empty list in want asks that the list stay empty.
func (c *Client) Apply(ctx context.Context, want, live *Object) (*Object, error) {
	if foreign(want, live) {
		return nil, ErrForeign
	}
	guarded, err := marked(want)
	if err != nil {
		return nil, err
	}
	if live != nil && holds(live.Object, guarded.Object) && stillOwned(live, want) {
		return live, nil
	}
	if live == nil {
		// The server ignores the version when it creates, and no existing object has this one.
		guarded.SetResourceVersion("1")
	} else {
		// Without the UID, an object that was deleted meanwhile would be made again.
		guarded.SetUID(live.GetUID())
		guarded.SetResourceVersion(live.GetResourceVersion())
	}
	applied, err := c.Dynamic.Resource(want.Resource).Namespace(want.GetNamespace()).
		Apply(ctx, want.GetName(), guarded, metav1.ApplyOptions{FieldManager: manager, Force: true})
	if err != nil {
		return nil, err
	}
	return &Object{want.Resource, applied}, nil
}

// DryRun returns the error with which [Client.Apply] would be refused, and changes nothing.
func (c *Client) DryRun(ctx context.Context, want, live *Object) error {
	if foreign(want, live) {
		return ErrForeign
	}
	options := metav1.ApplyOptions{FieldManager: manager, Force: true, DryRun: []string{metav1.DryRunAll}}
	_, err := c.Dynamic.Resource(want.Resource).Namespace(want.GetNamespace()).Apply(ctx, want.GetName(), want.Unstructured, options)
	return err
}

// Delete starts the deletion of an object that [Client.Get] gave; if it has
// changed since, the error is a conflict. One that is gone or going is left alone.
func (c *Client) Delete(ctx context.Context, live *Object, dependents metav1.DeletionPropagation) error {
	if _, ours := Owner(live); !ours && live.GetAnnotations()[annotationOwner] == "" {
		return ErrForeign
	}
	if live.GetDeletionTimestamp() != nil {
		return nil
	}
	err := c.Dynamic.Resource(live.Resource).Namespace(live.GetNamespace()).Delete(ctx, live.GetName(), metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())},
		PropagationPolicy: &dependents,
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func foreign(want, live *Object) bool {
	owner, _ := Owner(want)
	return live != nil && !Belongs(live, owner)
}

// Annotate sets one annotation, which [Client.Apply] then leaves alone. If the object has changed since it was read, the error is a conflict.
func (c *Client) Annotate(ctx context.Context, live *Object, key, value string) (*Object, error) {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"resourceVersion": live.GetResourceVersion(), "annotations": map[string]string{key: value},
	}})
	if err != nil {
		return nil, err
	}
	patched, err := c.Dynamic.Resource(live.Resource).Namespace(live.GetNamespace()).
		Patch(ctx, live.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: manager})
	if err != nil {
		return nil, err
	}
	return &Object{live.Resource, patched}, nil
}

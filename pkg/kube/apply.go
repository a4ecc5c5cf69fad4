package kube

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
// Nothing is sent if live has every wanted field already. To have a field
// removed, change another too, such as an annotation that names the version.
func (c *Client) Apply(ctx context.Context, want, live *Object) (*Object, error) {
	if foreign(want, live) {
		return nil, ErrForeign
	}
	if live != nil && holds(live.Object, want.Object) {
		return live, nil
	}
	guarded := want.DeepCopy()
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
	if _, ours := Owner(live); !ours {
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
	if live == nil {
		return false
	}
	wanted, _ := Owner(want)
	owner, ours := Owner(live)
	return !ours || owner != wanted
}

// holds reports whether the JSON value live has all that want has. Defaults,
// and what other controllers add to maps and to lists of objects, do not count.
func holds(live, want any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		have, _ := live.(map[string]any)
		for key, value := range want {
			if !holds(have[key], value) {
				return false
			}
		}
		return true
	case []any:
		have, _ := live.([]any)
		for i, item := range want {
			if _, isObject := item.(map[string]any); isObject {
				if !slices.ContainsFunc(have, func(candidate any) bool { return holds(candidate, item) }) {
					return false
				}
			} else if len(have) != len(want) || !holds(have[i], item) {
				return false
			}
		}
		return true
	default:
		return live == want
	}
}

package cluster

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// In returns any resource of a namespace, or with "" of the cluster.
func In[T any](c *Cluster, resource schema.GroupVersionResource, namespace string) Typed[T] {
	return Typed[T]{c, resource, namespace}
}

// Update replaces an object that [Typed.Get] gave. If it has changed since, the error is a conflict.
func (t Typed[T]) Update(ctx context.Context, object *T) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return fmt.Errorf("encoding a %T: %w", *object, err)
	}
	_, err = t.cluster.Client.Dynamic.Resource(t.resource).Namespace(t.namespace).
		Update(ctx, &unstructured.Unstructured{Object: content}, metav1.UpdateOptions{})
	return err
}

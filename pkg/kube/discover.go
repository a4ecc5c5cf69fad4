package kube

import (
	"context"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Serves asks the API server whether it has a resource. That takes no permission on the resource.
func (c *Client) Serves(ctx context.Context, resource schema.GroupVersionResource) (bool, error) {
	root := "/apis"
	if resource.Group == "" {
		root = "/api"
	}
	data, err := c.rest.Get().AbsPath(root, resource.Group, resource.Version).SetHeader("Accept", "application/json").DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	var list metav1.APIResourceList
	if err := json.Unmarshal(data, &list); err != nil {
		return false, err
	}
	return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource }), nil
}

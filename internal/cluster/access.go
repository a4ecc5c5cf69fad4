package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
)

// Secret is nil if there is none of that name.
func (c *Cluster) Secret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	return coreObject[corev1.Secret](ctx, c, "secrets", namespace, name)
}

// ServiceAccount is nil if there is none of that name.
func (c *Cluster) ServiceAccount(ctx context.Context, namespace, name string) (*corev1.ServiceAccount, error) {
	return remembered(ctx, "account "+namespace+"/"+name, func() (*corev1.ServiceAccount, error) {
		return coreObject[corev1.ServiceAccount](ctx, c, "serviceaccounts", namespace, name)
	})
}

func coreObject[T any](ctx context.Context, c *Cluster, resource, namespace, name string) (*T, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	object, err := c.Client.Get(ctx, corev1.SchemeGroupVersion.WithResource(resource), namespace, name)
	if err != nil {
		return nil, Unavailable(err)
	}
	if object == nil {
		return nil, nil
	}
	return Decode[T](object)
}

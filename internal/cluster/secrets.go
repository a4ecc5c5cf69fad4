package cluster

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Secrets is the resource of that name.
var Secrets = corev1.SchemeGroupVersion.WithResource("secrets")

// SecretsIn returns a namespace's Secrets. Given "", it lists those of every namespace.
func (c *Cluster) SecretsIn(namespace string) Typed[corev1.Secret] {
	return Typed[corev1.Secret]{c, Secrets, namespace}
}

// DockerConfigs reads the namespace's Secrets that hold registry logins, and no other, sorted by name.
func (c *Cluster) DockerConfigs(ctx context.Context, namespace string) ([]*corev1.Secret, error) {
	var all []*corev1.Secret
	for _, kind := range []corev1.SecretType{corev1.SecretTypeDockerConfigJson, corev1.SecretTypeDockercfg} {
		found, err := remembered(ctx, "secrets "+namespace+" "+string(kind), func() ([]*corev1.Secret, error) {
			return list[corev1.Secret](ctx, c, Secrets, namespace, metav1.ListOptions{FieldSelector: "type=" + string(kind)})
		})
		if err != nil {
			return nil, Unavailable(err)
		}
		all = append(all, found...)
	}
	slices.SortFunc(all, func(a, b *corev1.Secret) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

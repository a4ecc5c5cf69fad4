// Package cluster knows how a service looks in Kubernetes: which objects it
// has, what they are stamped with, and what a document may ask of the cluster.
package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/kube"
)

// RequestTimeout bounds one exchange with the API server, so that a silent one holds no worker.
const RequestTimeout = 30 * time.Second

const defaultPlatform = "linux/amd64"

// Cluster reads what Slipway needs to know of a cluster. It caches no object.
type Cluster struct {
	Client   *kube.Client
	platform atomic.Pointer[string]
	served   discovery
}

// Open reads the cluster's credentials. It sends no request.
func Open(cfg config.Kubernetes) (*Cluster, error) {
	client, err := kube.Connect(cfg.Kubeconfig)
	if err != nil {
		return nil, fault.Permanent(fault.ClusterUnavailable, "no cluster to deploy to: %w; set kubernetes.kubeconfig to a working kubeconfig file", err)
	}
	c := &Cluster{Client: client}
	if cfg.Platform != "" {
		c.platform.Store(&cfg.Platform)
	}
	return c, nil
}

// Platform is the OS/ARCH that images are built for: the setting, else that of most nodes.
func (c *Cluster) Platform(ctx context.Context) (string, error) {
	if known := c.platform.Load(); known != nil {
		return *known, nil
	}
	nodes, err := list[corev1.Node](ctx, c, corev1.SchemeGroupVersion.WithResource("nodes"), "", metav1.ListOptions{Limit: 500})
	if apierrors.IsForbidden(err) {
		return "", fault.Permanent(fault.ClusterUnavailable, "the nodes' platform cannot be read: %w; allow that, or set kubernetes.platform", err)
	}
	if err != nil {
		return "", Unavailable(err)
	}
	counts := map[string]int{}
	for _, node := range nodes {
		if info := node.Status.NodeInfo; info.OperatingSystem != "" && info.Architecture != "" {
			counts[info.OperatingSystem+"/"+info.Architecture]++
		}
	}
	if len(counts) == 0 {
		return defaultPlatform, nil // not cached: the first node may yet say otherwise
	}
	platform := slices.MaxFunc(slices.Sorted(maps.Keys(counts)), func(a, b string) int { return counts[a] - counts[b] })
	c.platform.Store(&platform)
	return platform, nil
}

// Unavailable classifies a failure to reach or read the cluster.
func Unavailable(err error) error {
	advice := "check that its API server is up and that kubernetes.kubeconfig names it"
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		advice = "give Slipway valid credentials, with the permissions in docs/kubernetes.md"
	}
	return fault.Transient(fault.ClusterUnavailable, "the cluster cannot be used: %w; %s", err, advice)
}

// Decode converts an object of the dynamic client to its Go type.
func Decode[T any](object runtime.Unstructured) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.UnstructuredContent(), typed); err != nil {
		return nil, fmt.Errorf("reading a %T: %w", *typed, err)
	}
	return typed, nil
}

func list[T any](ctx context.Context, c *Cluster, resource schema.GroupVersionResource, namespace string, o metav1.ListOptions) ([]*T, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	found, err := c.Client.Dynamic.Resource(resource).Namespace(namespace).List(ctx, o)
	if err != nil {
		return nil, err
	}
	items := make([]*T, len(found.Items))
	for i := range found.Items {
		if items[i], err = Decode[T](&found.Items[i]); err != nil {
			return nil, err
		}
	}
	return items, nil
}

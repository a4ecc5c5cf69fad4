package cluster

import (
	"context"
	"sync"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/fault"
)

// discoveryAge is how long it may take to notice that an API has come or gone.
const discoveryAge = 5 * time.Second

type discovery struct {
	mu      sync.Mutex
	answers map[schema.GroupVersionResource]discovered
}

type discovered struct {
	served bool
	at     time.Time
}

// Serves reports whether the cluster has an API, as of a few seconds ago.
func (c *Cluster) Serves(ctx context.Context, resource schema.GroupVersionResource) (bool, error) {
	c.served.mu.Lock()
	known := c.served.answers[resource]
	c.served.mu.Unlock()
	if time.Since(known.at) < discoveryAge {
		return known.served, nil
	}
	return c.Discover(ctx, resource)
}

// Discover is like Serves, but always asks: for a refusal, which must not rest on an old answer.
func (c *Cluster) Discover(ctx context.Context, resource schema.GroupVersionResource) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	asked := time.Now()
	served, err := c.Client.Serves(ctx, resource)
	if err != nil {
		return false, Unavailable(err)
	}
	c.served.mu.Lock()
	defer c.served.mu.Unlock()
	if c.served.answers == nil {
		c.served.answers = map[schema.GroupVersionResource]discovered{}
	}
	if asked.After(c.served.answers[resource].at) {
		c.served.answers[resource] = discovered{served, asked}
	}
	return served, nil
}

// IngressController names the controller of an IngressClass or, given "", of the default one. It is "" if there is no such class.
func (c *Cluster) IngressController(ctx context.Context, class string) (string, error) {
	classes, err := list[networkingv1.IngressClass](ctx, c, networkingv1.SchemeGroupVersion.WithResource("ingressclasses"), "", metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		return "", fault.Transient(fault.ClusterUnavailable, "the Ingress controller cannot be told: %w; "+
			"allow that, or set kubernetes.route.dialect and use the class kubernetes.ingressClass", err)
	}
	if err != nil {
		return "", Unavailable(err)
	}
	for _, found := range classes {
		if found.Name == class || class == "" && found.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true" {
			return found.Spec.Controller, nil
		}
	}
	return "", nil
}

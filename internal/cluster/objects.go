package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
)

// ServerContainer names the container that runs the model server.
const ServerContainer = "server"

const (
	annotationRevision = "slipway.dev/revision"
	annotationOrder    = "slipway.dev/order"
	orderFormat        = "%d.%d"
)

// The resources that a service is made of.
var (
	Deployments = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	Services    = schema.GroupVersionResource{Version: "v1", Resource: "services"}
	Ingresses   = schema.GroupVersionResource{Group: "networking.k8s.io", Version: "v1", Resource: "ingresses"}
	Budgets     = schema.GroupVersionResource{Group: "policy", Version: "v1", Resource: "poddisruptionbudgets"}
	Autoscalers = schema.GroupVersionResource{Group: "autoscaling", Version: "v2", Resource: "horizontalpodautoscalers"}
	Pods        = schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	Claims      = schema.GroupVersionResource{Version: "v1", Resource: "persistentvolumeclaims"}
	// ConfigMaps are only a host's, so no other service needs the right to them.
	ConfigMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
)

// ObjectName is the name of each of the service's lasting objects.
func ObjectName(ref events.Ref) string { return kube.Name(ref.Name) }

// ComponentName is the name of each of a component's lasting objects, and for "" the service's.
// Two hyphens part the names, so that the component "b-c" of "a" is not the component "c" of "a-b".
func ComponentName(ref events.Ref, component string) string {
	switch {
	case component == "":
		return ObjectName(ref)
	case strings.Contains(ref.Name, "--"):
		return kube.Name(ref.Name + "/" + component)
	}
	return kube.Name(ref.Name + "--" + component)
}

// Routed is the name by which a part's route is known: the service's for its front, and else the component's own.
func Routed(part *revision.Revision) events.Ref {
	ref := part.Ref
	if !part.IsFront() {
		ref.Name = ComponentName(ref, part.Component)
	}
	return ref
}

// PartName is the name of a further object of the service. It ends in a hash, so that a canary of "a" is not the service "a-canary".
func PartName(ref events.Ref, component, part string) string {
	if component != "" {
		part = component + "/" + part
	}
	return kube.Name(ref.Name + "." + part)
}

// Stamp says which write made an object what it is.
type Stamp struct {
	Revision int
	Order    revision.Order
}

// Put records the stamp in the object's annotations.
func (s Stamp) Put(object metav1.Object) {
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), map[string]string{
		annotationRevision: strconv.Itoa(s.Revision),
		annotationOrder:    fmt.Sprintf(orderFormat, s.Order.Newest, s.Order.Step),
	}))
}

// Highest is the highest revision that the writer knew of.
func (s Stamp) Highest() int { return max(s.Revision, s.Order.Newest) }

// StampOf reads an object's stamp. What is missing or spoilt reads as zero, so the next write mends it.
func StampOf(object metav1.Object) Stamp {
	var s Stamp
	annotations := object.GetAnnotations()
	s.Revision, _ = strconv.Atoi(annotations[annotationRevision])
	_, _ = fmt.Sscanf(annotations[annotationOrder], orderFormat, &s.Order.Newest, &s.Order.Step)
	return s
}

// Objects is the Deployment, Service and Ingress that bear a service's name, whoever made them.
type Objects map[schema.GroupVersionResource]*kube.Object

// Owned returns those that Slipway made for the service.
func (o Objects) Owned(ref events.Ref) []*kube.Object {
	return slices.DeleteFunc(slices.Collect(maps.Values(o)), func(object *kube.Object) bool { return !kube.Belongs(object, ref) })
}

// Objects reads the objects that bear the service's name.
func (c *Cluster) Objects(ctx context.Context, ref events.Ref) (Objects, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	objects := Objects{}
	for _, resource := range []schema.GroupVersionResource{Ingresses, Services, Deployments} {
		object, err := remembered(ctx, resource.Resource+" "+ref.String(), func() (*kube.Object, error) {
			return c.Client.Get(ctx, resource, ref.Namespace, ObjectName(ref))
		})
		if err != nil {
			return nil, Unavailable(err)
		}
		if object != nil {
			objects[resource] = object
		}
	}
	return objects, nil
}

// Written lists the resources of every cluster that the deployer writes, those that bring traffic first.
func Written() []schema.GroupVersionResource {
	return []schema.GroupVersionResource{Ingresses, Autoscalers, Budgets, Services, Deployments}
}

// AllPods reads the service's pods, of every revision and part, sorted by name.
func (c *Cluster) AllPods(ctx context.Context, ref events.Ref) ([]*corev1.Pod, error) {
	selector := podset.AllParts(ref)
	selector.MatchLabels = podset.WhoeverManages(selector.MatchLabels)
	pods, err := list[corev1.Pod](ctx, c, Pods, ref.Namespace, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)})
	if err != nil {
		return nil, Unavailable(err)
	}
	return pods, nil
}

// Pods reads those that run the model server: a canary's too, and no splitter's.
func (c *Cluster) Pods(ctx context.Context, ref events.Ref) ([]*corev1.Pod, error) {
	pods, err := c.AllPods(ctx, ref)
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return podset.PartOf(pod) == podset.Splitter }), err
}

// HighestRevision is the highest revision that the service's objects know of, or 0.
// Numbering above it lets a new record take over what an earlier one deployed.
func (c *Cluster) HighestRevision(ctx context.Context, ref events.Ref) (int, error) {
	objects, err := c.Objects(ctx, ref)
	if err != nil {
		return 0, err
	}
	highest := 0
	for _, object := range objects.Owned(ref) {
		highest = max(highest, StampOf(object).Highest())
	}
	return highest, nil
}

// ServerStatus is the status of the pod's model server, and zero before the pod has one.
func ServerStatus(pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == ServerContainer {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

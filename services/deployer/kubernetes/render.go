package kubernetes

import (
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
)

const (
	// portName lets one Service reach old and new pods while the port's number changes.
	portName    = "http"
	servicePort = 80

	// annotationReplicas holds the document's replicas, to tell a new value from scaling.
	annotationReplicas = "slipway.dev/replicas"
)

// manifest is the objects that a revision asks for.
type manifest struct {
	deployment, service *kube.Object
	// ingress and route are nil for a service that is reached only inside the cluster.
	ingress *kube.Object
	route   *route
	// template identifies the revision's pods; see [annotationTemplate].
	template string
}

func (m *manifest) objects() []*kube.Object {
	if m.ingress == nil {
		return []*kube.Object{m.deployment, m.service}
	}
	return []*kube.Object{m.deployment, m.service, m.ingress}
}

// render is a pure function of its arguments. The order shows only in the objects' stamps.
func render(rev *revision.Revision, order revision.Order) (*manifest, error) {
	pod, err := renderPod(rev)
	if err != nil {
		return nil, err
	}
	meta := metav1.ObjectMeta{
		Namespace: rev.Ref.Namespace,
		Name:      cluster.ObjectName(rev.Ref),
		Labels:    labels.Merge(rev.Document.Metadata.Labels, kube.Labels(rev.Ref)),
	}
	cluster.Stamp{Revision: rev.Number, Order: order}.Put(&meta)

	m := &manifest{route: routeOf(rev), template: pod.Annotations[annotationTemplate]}
	if m.deployment, err = object(cluster.Deployments, "Deployment", renderDeployment(meta, rev, pod)); err != nil {
		return nil, err
	}
	if m.service, err = object(cluster.Services, "Service", renderService(meta, rev)); err != nil {
		return nil, err
	}
	if m.route != nil {
		m.ingress, err = object(cluster.Ingresses, "Ingress", renderIngress(meta, *m.route, rev.Defaults.IngressClass))
	}
	return m, err
}

func renderDeployment(meta metav1.ObjectMeta, rev *revision.Revision, pod corev1.PodTemplateSpec) *appsv1.Deployment {
	replicas := rev.Spec().Replicas
	meta.Annotations = labels.Merge(meta.Annotations, map[string]string{annotationReplicas: strconv.Itoa(int(*replicas))})
	return &appsv1.Deployment{
		ObjectMeta: meta,
		Spec: appsv1.DeploymentSpec{
			Replicas: replicas,
			Selector: &metav1.LabelSelector{MatchLabels: kube.Labels(rev.Ref)},
			Template: pod,
			Strategy: appsv1.DeploymentStrategy{
				Type:          appsv1.RollingUpdateDeploymentStrategyType,
				RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0))},
			},
			// Slipway keeps the history, so old ReplicaSets are only clutter.
			RevisionHistoryLimit: new(int32(2)),
		},
	}
}

func renderService(meta metav1.ObjectMeta, rev *revision.Revision) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: meta,
		Spec: corev1.ServiceSpec{
			Selector: kube.Labels(rev.Ref),
			Ports: []corev1.ServicePort{
				{Name: portName, Protocol: corev1.ProtocolTCP, Port: servicePort, TargetPort: intstr.FromString(portName)},
			},
		},
	}
}

// address is the URL of the service inside the cluster.
func address(ref events.Ref) string {
	return fmt.Sprintf("http://%s.%s.svc", cluster.ObjectName(ref), ref.Namespace)
}

func object(resource schema.GroupVersionResource, kind string, typed runtime.Object) (*kube.Object, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return nil, fmt.Errorf("encoding a %s: %w", kind, err)
	}
	delete(content, "status")
	u := &unstructured.Unstructured{Object: content}
	u.SetGroupVersionKind(resource.GroupVersion().WithKind(kind))
	return &kube.Object{Resource: resource, Unstructured: u}, nil
}

package kubernetes

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/route"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

const (
	// portName lets one Service reach old and new pods while the port's number changes.
	portName    = "http"
	servicePort = 80

	annotationRestarted = "slipway.dev/restarted-at"
	// restartSeparator follows the hash in [annotationTemplate].
	restartSeparator = "-"
)

// Render returns the objects that the revision's first rollout would apply, in that order. It reads no cluster.
func Render(rev *revision.Revision) ([]*kube.Object, error) {
	order := revision.Order{Newest: rev.Number, Step: 1}
	objects, err := renderClaims(rev)
	if err != nil {
		return nil, err
	}
	for _, part := range rev.Parts() {
		m, err := render(part, order)
		if err != nil {
			return nil, part.Blame(err)
		}
		own, err := m.objects()
		if err != nil {
			return nil, part.Blame(err)
		}
		objects = append(objects, own...)
	}
	pools, err := renderPool(rev, order)
	return append(objects, pools...), err
}

// manifest makes the objects that one part of a revision asks for. Its methods are pure, and the order shows only in their stamps.
type manifest struct {
	rev   *revision.Revision
	spec  spec.ServiceSpec
	order revision.Order
	pod   corev1.PodTemplateSpec

	// way and engine are set for a part with several nodes.
	way    way
	engine spec.Backend
	// relabelled means that some of the part's pods are not labelled as managed by Slipway.
	relabelled bool
}

func render(rev *revision.Revision, order revision.Order) (*manifest, error) {
	pod, err := renderPod(rev)
	m := &manifest{rev: rev, spec: rev.Spec(), order: order, pod: pod}
	if err == nil && m.spec.Grouped() {
		err = m.groupUp()
	}
	return m, err
}

// restart makes the pods differ from those of before that time.
func (m *manifest) restart(at time.Time) {
	if !at.IsZero() {
		m.pod.Annotations[annotationRestarted] = at.UTC().Format(time.RFC3339)
		m.pod.Annotations[annotationTemplate] += restartSeparator + strconv.FormatInt(at.UnixNano(), 36)
	}
}

// template identifies the revision's pods; see [annotationTemplate].
func (m *manifest) template() string { return m.pod.Annotations[annotationTemplate] }

func (m *manifest) name() string { return cluster.ComponentName(m.rev.Ref, m.rev.Component) }

// furtherName is that of another object of a part.
func furtherName(part *revision.Revision, role string) string {
	return cluster.PartName(part.Ref, part.Component, role)
}

func (m *manifest) objects() ([]*kube.Object, error) {
	var typed []runtime.Object
	if m.spec.MultiModel != nil {
		configMaps, err := m.configMaps(target.Roster{}, nil)
		if err != nil {
			return nil, err
		}
		for _, c := range configMaps {
			typed = append(typed, c)
		}
	}
	if !m.spec.Grouped() {
		deployment := m.stable()
		m.scale(deployment, nil, revision.Running{})
		typed = append(typed, deployment)
	}
	for _, service := range m.services(podset.Stable) {
		typed = append(typed, service)
	}
	typed = append(typed, m.budget())
	if m.spec.Autoscaling != nil {
		autoscaler, err := m.autoscaler()
		if err != nil {
			return nil, err
		}
		typed = append(typed, autoscaler)
	}
	objects, err := m.extras()
	if err != nil {
		return nil, err
	}
	groups, err := m.firstGroups()
	if err != nil {
		return nil, err
	}
	builtIn, err := encodeAll(typed)
	if err != nil {
		return nil, err
	}
	routes, err := m.routes(0)
	return slices.Concat(objects, groups, builtIn, routes), err
}

func (m *manifest) meta(name string) metav1.ObjectMeta { return m.metaOf(name, m.rev.Component) }

// doorMeta is for the route and the Service that it leads to. The front's bear the service's name, and are no one component's.
func (m *manifest) doorMeta() metav1.ObjectMeta {
	if m.rev.IsFront() {
		return m.metaOf(cluster.ObjectName(m.rev.Ref), "")
	}
	return m.meta(m.name())
}

func (m *manifest) metaOf(name, component string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Namespace: m.rev.Ref.Namespace,
		Name:      name,
		Labels:    podset.WithLabels(m.rev.Document.Metadata.Labels, m.rev.Ref, component, podset.Stable),
	}
	cluster.Stamp{Revision: m.rev.Number, Order: m.order}.Put(&meta)
	return meta
}

// stable is the service's lasting Deployment, as yet without its replicas.
func (m *manifest) stable() *appsv1.Deployment {
	deployment := m.deployment(m.name(), podset.Stable, m.pod)
	if m.spec.Rollout.Strategy == spec.StrategyReplace {
		deployment.Spec.Strategy = recreate()
	}
	return deployment
}

func (m *manifest) deployment(name string, part podset.Part, pod corev1.PodTemplateSpec) *appsv1.Deployment {
	pod.Labels = podset.WithLabels(pod.Labels, m.rev.Ref, m.rev.Component, part)
	return &appsv1.Deployment{
		ObjectMeta: m.meta(name),
		Spec: appsv1.DeploymentSpec{
			Selector:        &metav1.LabelSelector{MatchLabels: podset.PartLabels(m.rev.Ref, m.rev.Component, part)},
			Template:        pod,
			Strategy:        rolling(),
			MinReadySeconds: m.minReadySeconds(),
			// Slipway keeps the history, so old ReplicaSets are only clutter.
			RevisionHistoryLimit: new(int32(2)),
		},
	}
}

// rolling spells out the default surge: a field that nobody applied would stay behind at a change to Recreate, which forbids it.
func rolling() appsv1.DeploymentStrategy {
	return appsv1.DeploymentStrategy{
		Type:          appsv1.RollingUpdateDeploymentStrategyType,
		RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0)), MaxSurge: new(intstr.FromString("25%"))},
	}
}

func recreate() appsv1.DeploymentStrategy {
	return appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
}

// services returns the part's own and, for a graph's front, the one that bears the service's name.
func (m *manifest) services(part podset.Part) []*corev1.Service {
	services := []*corev1.Service{m.service(m.discoverable(m.meta(m.name())), part)}
	if door := m.doorMeta(); door.Name != m.name() {
		services = append(services, m.service(door, part))
	}
	return services
}

func (m *manifest) service(meta metav1.ObjectMeta, part podset.Part) *corev1.Service {
	if m.rev.Route != nil {
		meta.Annotations = labels.Merge(route.ServiceAnnotations(*m.rev.Route), meta.Annotations)
	}
	port := corev1.ServicePort{Name: portName, Protocol: corev1.ProtocolTCP, Port: servicePort, TargetPort: intstr.FromString(portName)}
	if m.spec.Protocol == spec.ProtocolGRPC {
		port.AppProtocol = new("kubernetes.io/h2c")
	}
	ports := []corev1.ServicePort{port}
	if isPicker(m.rev) {
		ports = m.pickerPorts()
	}
	return &corev1.Service{
		ObjectMeta: meta,
		Spec:       corev1.ServiceSpec{Selector: m.selector(part), Ports: ports},
	}
}

// selector finds the pods that take requests.
func (m *manifest) selector(part podset.Part) map[string]string {
	selector := podset.PartLabels(m.rev.Ref, m.rev.Component, part)
	if m.relabelled {
		return podset.WhoeverManages(selector)
	}
	return selector
}

func (m *manifest) allPods() *metav1.LabelSelector {
	selector := podset.AllPartsOf(m.rev.Ref, m.rev.Component)
	if m.relabelled {
		selector.MatchLabels = podset.WhoeverManages(selector.MatchLabels)
	}
	return selector
}

// budget lets a node's drain take one pod at a time, and any that does not answer. So it never holds a drain for good.
func (m *manifest) budget() *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: m.meta(m.name()),
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:                   m.allPods(),
			MaxUnavailable:             new(intstr.FromInt32(1)),
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}
}

// routes makes the route's objects, if there is a route. They send the percentage to the canary's Service.
func (m *manifest) routes(percent int) ([]*kube.Object, error) {
	if m.rev.Route == nil {
		return nil, nil
	}
	door := m.doorMeta()
	backends := []route.Backend{{Service: door.Name, Weight: 100 - percent}}
	if m.rev.Route.Pooled {
		backends[0].Pool = poolName(m.rev)
	}
	if percent > 0 {
		backends = append(backends, route.Backend{Service: canaryName(m.rev), Weight: percent})
	}
	return route.Render(*m.rev.Route, m.rev.Ref, door, backends)
}

// address is the URL inside the cluster of a component, or with "" of the service.
func address(ref events.Ref, component string) string {
	return fmt.Sprintf("http://%s.%s.svc", cluster.ComponentName(ref, component), ref.Namespace)
}

package kubernetes

import (
	"cmp"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

const (
	// annotationReplicas holds the mark of what was last asked for, to tell a new request from the scaling of others.
	annotationReplicas = "slipway.dev/replicas"
	markAutoscaled     = "autoscaled"
	// annotationStopped holds the replicas that a stopped service is to start with.
	annotationStopped = "slipway.dev/stopped-from"

	defaultCPUPercent = 80
)

// scale sets the replicas of want. It carries over the live number unless another has been
// asked for since: leaving the field out instead would reset it to 1. live may be nil.
func (m *manifest) scale(want, live *appsv1.Deployment, running revision.Running) {
	replicas, mark := running.Replicas(m.rev)
	auto := m.spec.Autoscaling
	if auto != nil {
		replicas, mark = m.minReplicas(), markAutoscaled
	}
	if live != nil {
		has := *live.Spec.Replicas
		if before, err := strconv.ParseInt(live.Annotations[annotationStopped], 10, 32); err == nil && before >= 0 {
			has = int32(before)
		}
		switch {
		case auto != nil && has == 0:
			// An autoscaler does nothing at 0, and no scale could mend that.
		case live.Annotations[annotationReplicas] == mark:
			replicas = has
		case auto != nil:
			replicas = min(max(has, replicas), auto.MaxReplicas)
		}
	}
	want.Annotations[annotationReplicas] = mark
	if running.Stopped {
		want.Annotations[annotationStopped], replicas = strconv.Itoa(int(replicas)), 0
	}
	want.Spec.Replicas = &replicas
}

func (m *manifest) minReplicas() int32 {
	return *cmp.Or(m.spec.Autoscaling.MinReplicas, new(int32(1)))
}

func (m *manifest) autoscaler() (*autoscalingv2.HorizontalPodAutoscaler, error) {
	asked := m.spec.Autoscaling
	metrics := asked.Metrics
	if len(metrics) == 0 {
		if !slices.ContainsFunc(m.pod.Spec.Containers, serverRequestsCPU) {
			return nil, fault.Permanent(fault.InvalidDocument,
				"spec.autoscaling has nothing to scale by; set spec.resources.requests.cpu, or give spec.autoscaling.metrics")
		}
		// The pod's own figure is undefined as soon as one sidecar requests no CPU.
		metrics = []autoscalingv2.MetricSpec{{
			Type: autoscalingv2.ContainerResourceMetricSourceType,
			ContainerResource: &autoscalingv2.ContainerResourceMetricSource{
				Name: corev1.ResourceCPU, Container: cluster.ServerContainer,
				Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(defaultCPUPercent))},
			},
		}}
	}
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: m.meta(m.name()),
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: m.name()},
			MinReplicas:    new(m.minReplicas()),
			MaxReplicas:    asked.MaxReplicas,
			Metrics:        metrics,
			Behavior:       asked.Behavior,
		},
	}, nil
}

func serverRequestsCPU(c corev1.Container) bool {
	request, given := c.Resources.Requests[corev1.ResourceCPU]
	if !given {
		request = c.Resources.Limits[corev1.ResourceCPU] // as Kubernetes defaults it
	}
	return c.Name == cluster.ServerContainer && !request.IsZero()
}

// excuseScaling drops the problem of replicas that an autoscaler has added, and that wait for a node or load their model.
func (m *manifest) excuseScaling(r rollout, report *target.Report) {
	if m.spec.Autoscaling == nil || r.fresh || report.Problem == nil || report.Available < int(m.minReplicas()) {
		return
	}
	if reason := report.Problem.Reason; reason == fault.ProbeFailing || reason == fault.Unschedulable {
		report.Problem, report.Log = nil, nil
	}
}

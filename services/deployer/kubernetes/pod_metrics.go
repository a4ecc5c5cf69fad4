package kubernetes

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-ml/slipway/internal/revision"
)

const (
	// labelMetrics is what a PodMonitor selects.
	labelMetrics    = "slipway.dev/metrics"
	metricsPortName = "metrics"
)

// addMetrics tells Prometheus where to scrape.
func addMetrics(pod *corev1.PodTemplateSpec, rev *revision.Revision) error {
	m := rev.Spec().Metrics
	if m == nil {
		return nil
	}
	pod.Labels = labels.Merge(pod.Labels, map[string]string{labelMetrics: "true"})
	pod.Annotations = labels.Merge(pod.Annotations, map[string]string{
		"prometheus.io/scrape": "true", "prometheus.io/port": strconv.Itoa(int(m.Port)), "prometheus.io/path": m.Path,
	})
	// A pod may have a port's number or name only once.
	taken := func(p corev1.ContainerPort) bool { return p.ContainerPort == m.Port || p.Name == metricsPortName }
	for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		if slices.ContainsFunc(c.Ports, taken) {
			return nil
		}
	}
	server := &pod.Spec.Containers[0]
	server.Ports = append(server.Ports, corev1.ContainerPort{Name: metricsPortName, ContainerPort: m.Port, Protocol: corev1.ProtocolTCP})
	return nil
}

// Package metrics holds what a process tells Prometheus.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// The default registry would bring the metrics of the embedded etcd and registry with it.
var (
	registry = prometheus.NewRegistry()
	factory  = promauto.With(registry)
)

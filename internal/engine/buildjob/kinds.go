package buildjob

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Kind is an engine's image, and what its container needs of the node.
type Kind struct {
	Name spec.Engine
	config.JobEngine
	// user runs both containers, and so owns the context.
	user     int64
	security corev1.SecurityContext
	// level is the strictest of Pod Security that admits the pod.
	level string
	// sandboxed means that steps have less power than the container, so a request must get no say in that.
	sandboxed bool
}

// BuildKit runs buildkitd as root in a privileged container.
func BuildKit(cfg config.JobEngine) Kind {
	return Kind{Name: spec.EngineBuildKit, JobEngine: cfg, level: "privileged", sandboxed: true, security: corev1.SecurityContext{Privileged: new(true)}}
}

// Rootless runs buildkitd as the user of the official rootless image, who must be able to make namespaces and mounts.
func Rootless(cfg config.JobEngine) Kind {
	return Kind{Name: spec.EngineRootless, JobEngine: cfg, user: 1000, level: "privileged", sandboxed: true, security: corev1.SecurityContext{
		SeccompProfile:  &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeUnconfined},
		AppArmorProfile: &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeUnconfined},
	}}
}

// Kaniko runs the steps as root in an ordinary container.
func Kaniko(cfg config.JobEngine) Kind {
	return Kind{Name: spec.EngineKaniko, JobEngine: cfg, level: "baseline", security: corev1.SecurityContext{
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}}
}

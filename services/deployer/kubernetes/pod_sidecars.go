package kubernetes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/fetchpod"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// firstSmokePort is above the ephemeral range, so that no outgoing connection holds it.
const firstSmokePort = 61080

// smokeResources has all four values, since a quota or an autoscaler may need each of every container.
var smokeResources = config.Fetch{
	Requests: map[string]string{"cpu": "5m", "memory": "32Mi"},
	Limits:   map[string]string{"cpu": "250m", "memory": "128Mi"},
}

// addSidecars makes them init containers that keep running: Kubernetes starts those
// once the models are there, and stops them only after the server has drained.
func addSidecars(pod *corev1.PodTemplateSpec, rev *revision.Revision) error {
	s := rev.Spec()
	models := pod.Spec.Containers[0].VolumeMounts[len(s.VolumeMounts):]
	for _, sidecar := range s.Sidecars {
		c := *sidecar.DeepCopy()
		if c.Image = rev.Pins.Sidecars[sidecar.Image]; c.Image == "" {
			return fault.Permanent(fault.InternalError, "the image of the sidecar %s was never pinned; give all four processes the same version", c.Name)
		}
		c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		c.TerminationMessagePolicy = cmp.Or(c.TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)
		for i, port := range c.Ports {
			c.Ports[i].Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP) // part of its key in server-side apply
		}
		if sidecar.MountModels {
			c.Env, c.VolumeMounts = withEnv(modelEnv(s), c.Env), append(c.VolumeMounts, models...)
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
	}
	return nil
}

// addSmoke adds a container that is not ready until the server has passed rollout.smoke.
func addSmoke(pod *corev1.PodTemplateSpec, rev *revision.Revision) error {
	s := rev.Spec()
	if s.Rollout.Smoke == nil {
		return nil
	}
	request, err := json.Marshal(s.Rollout.Smoke)
	if err != nil {
		return fmt.Errorf("encoding rollout.smoke: %w", err)
	}
	port := freePort(firstSmokePort, namedPorts(s))
	c, err := fetchpod.Slipway(cluster.SmokeContainer, revision.Defaults{InitImage: rev.Defaults.InitImage, Fetch: smokeResources},
		"smoke", "--port="+strconv.Itoa(int(s.Port)), "--ready-path="+s.ReadyPath, "--request="+string(request),
		fmt.Sprintf("--listen=:%d", port), "--report="+corev1.TerminationMessagePathDefault)
	if err != nil {
		return err
	}
	// It asks where traffic would arrive, which a server on loopback alone does not hear.
	c.Env = []corev1.EnvVar{{Name: "POD_IP", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "status.podIP"}}}}
	c.Args = append(c.Args, "--host=$(POD_IP)")
	c.ReadinessProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/", Port: intstr.FromInt32(port)}},
		PeriodSeconds: 1, TimeoutSeconds: 3,
		// Once it has passed, a starved moment of its own must not take a good server out of service.
		FailureThreshold: 60,
	}
	pod.Spec.Containers = append(pod.Spec.Containers, c)
	return nil
}

// namedPorts lists those of the server and the sidecars.
func namedPorts(s spec.ServiceSpec) []int32 {
	taken := []int32{s.Port}
	if s.Metrics != nil {
		taken = append(taken, s.Metrics.Port)
	}
	for _, sidecar := range s.Sidecars {
		for _, port := range sidecar.Ports {
			taken = append(taken, port.ContainerPort)
		}
	}
	return taken
}

// freePort is the first, from that one on, that is not taken.
func freePort(port int32, taken []int32) int32 {
	for slices.Contains(taken, port) {
		port++
	}
	return port
}

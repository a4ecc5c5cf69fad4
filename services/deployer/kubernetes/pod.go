package kubernetes

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/fetchpod"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	// drain is how long a terminating pod goes on answering, while gateways learn that it is going.
	drain = 5 * time.Second

	sharedMemoryVolume = "slipway-shm"
	sharedMemoryDir    = "/dev/shm"

	// annotationTemplate holds a hash of the rest of the pod template. It stands where a revision's
	// number would, so that a revision which leaves the pod as it was restarts nothing.
	annotationTemplate = "slipway.dev/template"
)

// renderPod makes the revision's pod template. Any change to what it returns
// for an existing revision restarts that service's pods when Slipway is upgraded.
func renderPod(rev *revision.Revision) (corev1.PodTemplateSpec, error) {
	var pod corev1.PodTemplateSpec
	if rev.Image == nil {
		return pod, fault.Permanent(fault.InternalError, "revision %d has no image yet", rev.Number)
	}
	s := rev.Spec()
	pod.Spec = cluster.Placed(s.Placement)
	pod.Spec.ServiceAccountName, pod.Spec.ImagePullSecrets = s.ServiceAccountName, pullSecrets(rev)
	// A Service named "model" would otherwise set MODEL_PORT and the like in every pod.
	pod.Spec.EnableServiceLinks = new(false)
	// The grace period counts the preStop pause too.
	pod.Spec.TerminationGracePeriodSeconds = new(int64(math.Ceil(drain.Seconds() + s.Rollout.Drain.Seconds())))
	pod.Spec.Volumes = slices.Clone(s.Volumes)
	pod.Spec.Containers = []corev1.Container{renderServer(rev)}
	for _, add := range []func(*corev1.PodTemplateSpec, *revision.Revision) error{addDynamo, deliverModels, addAgent, addPicker, addSidecars, addModelConfig, addSmoke, addMetrics} {
		if err := add(&pod, rev); err != nil {
			return pod, err
		}
	}
	shareMemory(&pod.Spec, s.SharedMemory)
	if len(s.PodTemplate) > 0 {
		var err error
		if pod, err = mergePod(pod, s.PodTemplate); err != nil {
			return pod, err
		}
	}
	// These fill in only what the document has left open, so they come after its podTemplate.
	if err := giveAccount(&pod.Spec, rev); err != nil {
		return pod, err
	}
	restrict(&pod.Spec, rev)
	completePlacement(&pod.Spec, rev)
	if err := wireRestore(&pod, rev); err != nil {
		return pod, err
	}
	pod.Labels = labels.Merge(pod.Labels, podset.PartLabels(rev.Ref, rev.Component, podset.Stable))

	encoded, err := json.Marshal(pod)
	if err != nil {
		return pod, fmt.Errorf("encoding the pod: %w", err)
	}
	sum := sha256.Sum256(encoded)
	pod.Annotations = labels.Merge(pod.Annotations, map[string]string{annotationTemplate: hex.EncodeToString(sum[:10])})
	return pod, nil
}

func pullSecrets(rev *revision.Revision) (secrets []corev1.LocalObjectReference) {
	names := []string{rev.Defaults.RegistrySecret}
	if build := rev.Document.Spec.Build; build != nil && build.Push != nil {
		names = append(names, build.Push.Secret)
	}
	// Kubernetes adds a ServiceAccount's only to a pod that lists none.
	for _, name := range append(names, rev.PullSecrets...) {
		if secret := (corev1.LocalObjectReference{Name: name}); name != "" && !slices.Contains(secrets, secret) {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

func renderServer(rev *revision.Revision) corev1.Container {
	s := rev.Spec()
	server := corev1.Container{
		Name:           cluster.ServerContainer,
		Image:          rev.Image.Ref,
		Command:        s.Command,
		Args:           s.Args,
		Env:            serverEnv(rev),
		EnvFrom:        s.EnvFrom,
		VolumeMounts:   slices.Clone(s.VolumeMounts),
		Ports:          []corev1.ContainerPort{{Name: portName, ContainerPort: s.Port, Protocol: corev1.ProtocolTCP}},
		ReadinessProbe: &corev1.Probe{ProbeHandler: readiness(s), PeriodSeconds: 1, TimeoutSeconds: 3},
		Lifecycle: &corev1.Lifecycle{
			PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: int64(drain.Seconds())}},
		},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	if s.Resources != nil {
		server.Resources = *s.Resources
	}
	return server
}

// readiness takes the readyPath of a gRPC server for the name of a service in its health API, where "/" is the whole server.
func readiness(s spec.ServiceSpec) corev1.ProbeHandler {
	port := intstr.FromString(portName)
	if s.MultiModel != nil {
		port = intstr.FromInt32(s.Port) // the name is the agent's
	}
	switch {
	case s.ReadyPath == "":
		return corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: port}}
	case s.Protocol == spec.ProtocolGRPC:
		return corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: s.Port, Service: new(strings.TrimPrefix(s.ReadyPath, "/"))}}
	}
	return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: s.ReadyPath, Port: port}}
}

func serverEnv(rev *revision.Revision) []corev1.EnvVar {
	s := rev.Spec()
	env := append([]corev1.EnvVar{{Name: "PORT", Value: strconv.Itoa(int(s.Port))}}, modelEnv(s)...)
	for _, peer := range rev.Peers() {
		env = append(env, corev1.EnvVar{Name: peer.URLVariable(), Value: address(rev.Ref, peer.Name)})
	}
	return withEnv(env, s.Env)
}

// modelEnv says where the models are.
func modelEnv(s spec.ServiceSpec) (env []corev1.EnvVar) {
	for i, model := range s.Models {
		if i == 0 {
			env = append(env, corev1.EnvVar{Name: "MODEL_DIR", Value: fetchpod.Literal(model.MountPath)})
		}
		env = append(env, corev1.EnvVar{Name: model.DirVariable(), Value: fetchpod.Literal(model.MountPath)})
	}
	if i := slices.IndexFunc(s.Models, func(m spec.Model) bool { return m.Layout == spec.LayoutHubCache }); i >= 0 {
		env = append(env, corev1.EnvVar{Name: "HF_HUB_CACHE", Value: fetchpod.Literal(s.Models[i].MountPath)}, corev1.EnvVar{Name: "HF_HUB_OFFLINE", Value: "1"})
	}
	return env
}

// withEnv puts Slipway's variables first, so that the user's can refer to them.
func withEnv(env, users []corev1.EnvVar) []corev1.EnvVar {
	// Server-side apply refuses a name that is there twice. The later one wins, as it would in a pod.
	for _, variable := range users {
		env = append(slices.DeleteFunc(env, func(v corev1.EnvVar) bool { return v.Name == variable.Name }), variable)
	}
	return env
}

// shareMemory replaces the runtime's /dev/shm, which is small. The sidecars share the new one, as they did that.
func shareMemory(pod *corev1.PodSpec, size *resource.Quantity) {
	if size == nil {
		return
	}
	fetchpod.AddVolume(pod, sharedMemoryVolume, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: size}})
	mountIfFree(&pod.Containers[0], sharedMemoryVolume, sharedMemoryDir)
	for i, c := range pod.InitContainers {
		if c.RestartPolicy != nil {
			mountIfFree(&pod.InitContainers[i], sharedMemoryVolume, sharedMemoryDir)
		}
	}
}

// mountIfFree leaves alone a directory where the container has a volume already.
func mountIfFree(c *corev1.Container, volume, dir string) (mounted bool) {
	if slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == dir }) {
		return false
	}
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: dir})
	return true
}

func completePlacement(pod *corev1.PodSpec, rev *revision.Revision) {
	for _, c := range slices.Concat(pod.Containers, pod.InitContainers) {
		cluster.TolerateDevices(pod, c.Resources.Limits)
	}
	// A constraint with no selector counts no pod, and so spreads nothing.
	for i, constraint := range pod.TopologySpreadConstraints {
		if constraint.LabelSelector == nil {
			pod.TopologySpreadConstraints[i].LabelSelector = &metav1.LabelSelector{MatchLabels: podset.PartLabels(rev.Ref, rev.Component, podset.Stable)}
		}
	}
}

package kubernetes

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/fetchpod"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	// drain is how long a terminating pod goes on answering, while gateways learn that it is going.
	drain = 5 * time.Second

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
	pod.Spec = corev1.PodSpec{
		ServiceAccountName: s.ServiceAccountName,
		// A Service named "model" would otherwise set MODEL_PORT and the like in every pod.
		EnableServiceLinks: new(false),
		ImagePullSecrets:   pullSecrets(rev),
		Containers:         []corev1.Container{renderServer(s, rev.Image.Ref)},
	}
	if err := deliverModels(&pod, rev); err != nil {
		return pod, err
	}
	if len(s.PodTemplate) > 0 {
		var err error
		if pod, err = mergePod(pod, s.PodTemplate); err != nil {
			return pod, err
		}
	}
	pod.Labels = labels.Merge(pod.Labels, kube.Labels(rev.Ref))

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

func renderServer(s spec.ServiceSpec, image string) corev1.Container {
	probe := corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString(portName)}}
	if s.ReadyPath != "" {
		probe = corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: s.ReadyPath, Port: intstr.FromString(portName)}}
	}
	server := corev1.Container{
		Name:           cluster.ServerContainer,
		Image:          image,
		Command:        s.Command,
		Args:           s.Args,
		Env:            serverEnv(s),
		Ports:          []corev1.ContainerPort{{Name: portName, ContainerPort: s.Port, Protocol: corev1.ProtocolTCP}},
		ReadinessProbe: &corev1.Probe{ProbeHandler: probe, PeriodSeconds: 1, TimeoutSeconds: 3},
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

// serverEnv puts Slipway's variables first, so that the user's can refer to them.
func serverEnv(s spec.ServiceSpec) []corev1.EnvVar {
	env := []corev1.EnvVar{{Name: "PORT", Value: strconv.Itoa(int(s.Port))}}
	for i, model := range s.Models {
		if i == 0 {
			env = append(env, corev1.EnvVar{Name: "MODEL_DIR", Value: fetchpod.Literal(model.MountPath)})
		}
		env = append(env, corev1.EnvVar{Name: model.DirVariable(), Value: fetchpod.Literal(model.MountPath)})
	}
	if i := slices.IndexFunc(s.Models, func(m spec.Model) bool { return m.Layout == spec.LayoutHubCache }); i >= 0 {
		env = append(env, corev1.EnvVar{Name: "HF_HUB_CACHE", Value: fetchpod.Literal(s.Models[i].MountPath)}, corev1.EnvVar{Name: "HF_HUB_OFFLINE", Value: "1"})
	}
	// Server-side apply refuses a name that is there twice. The later one wins, as it would in a pod.
	for _, variable := range s.Env {
		env = append(slices.DeleteFunc(env, func(v corev1.EnvVar) bool { return v.Name == variable.Name }), variable)
	}
	return env
}

// mergePod lays the document's podTemplate over the generated one.
func mergePod(generated corev1.PodTemplateSpec, patch []byte) (corev1.PodTemplateSpec, error) {
	base, err := json.Marshal(generated)
	if err != nil {
		return generated, fmt.Errorf("encoding the pod: %w", err)
	}
	merged, err := strategicpatch.StrategicMergePatch(base, patch, generated)
	if err != nil {
		return generated, fault.Permanent(fault.InvalidDocument, "spec.podTemplate cannot be merged over the pod: %w", err)
	}
	pod, err := cluster.DecodePodTemplate(merged)
	if err != nil {
		return pod, err
	}

	// The merge puts the patch's entries first, but they may rely on the weights and variables before them.
	containerName := func(c corev1.Container) string { return c.Name }
	generatedFirst(pod.Spec.InitContainers, generated.Spec.InitContainers, containerName)
	generatedFirst(pod.Spec.Containers, generated.Spec.Containers, containerName)
	server := generated.Spec.Containers[0]
	if len(pod.Spec.Containers) == 0 || pod.Spec.Containers[0].Name != server.Name || pod.Spec.Containers[0].Image != server.Image {
		return pod, fault.Permanent(fault.InvalidDocument,
			"spec.podTemplate removes container %q or replaces its pinned image; choose the image with spec.image or spec.build", server.Name)
	}
	merging := &pod.Spec.Containers[0]
	generatedFirst(merging.Env, server.Env, func(v corev1.EnvVar) string { return v.Name })
	dropReplacedHandlers(merging, server)
	return pod, nil
}

// generatedFirst sorts the generated items to the front, in their own order.
func generatedFirst[T any](items, generated []T, name func(T) string) {
	rank := func(item T) int {
		if i := slices.IndexFunc(generated, func(g T) bool { return name(g) == name(item) }); i >= 0 {
			return i
		}
		return len(generated)
	}
	slices.SortStableFunc(items, func(a, b T) int { return rank(a) - rank(b) })
}

// dropReplacedHandlers lets a podTemplate bring its own kind of probe or hook.
// Kubernetes allows one kind in each, and the merge would leave both.
func dropReplacedHandlers(merged *corev1.Container, generated corev1.Container) {
	if p := merged.ReadinessProbe; p != nil {
		switch {
		case p.Exec != nil || p.GRPC != nil:
			p.HTTPGet, p.TCPSocket = nil, nil
		case p.HTTPGet != nil && generated.ReadinessProbe.TCPSocket != nil:
			p.TCPSocket = nil
		case p.TCPSocket != nil && generated.ReadinessProbe.HTTPGet != nil:
			p.HTTPGet = nil
		}
	}
	if l := merged.Lifecycle; l != nil && l.PreStop != nil && (l.PreStop.Exec != nil || l.PreStop.HTTPGet != nil) {
		l.PreStop.Sleep = nil
	}
}

package cluster

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/fault"
)

// How the kubelet words what a pod names and the namespace lacks.
var (
	missingObject    = regexp.MustCompile(`\b(secret|configmap) "([^"]+)" not found`)
	missingKey       = regexp.MustCompile(`couldn't find key (\S+) in (Secret|ConfigMap) [^/\s]+/(\S+)`)
	missingVolumeKey = regexp.MustCompile(`references non-existent (secret|config) key: ([-\w.]+)`)
	failedVolume     = regexp.MustCompile(`for volume "([^"]+)"`)
	kindNames        = map[string]string{"secret": "Secret", "configmap": "ConfigMap", "config": "ConfigMap"}
)

var (
	// pullPreamble is the runtime's chain of callers, each of which repeats the image's name.
	pullPreamble = regexp.MustCompile(`^.*failed to (pull and unpack image "[^"]*"|resolve reference "[^"]*"|resolve image): `)
	// urlQuery may hold the signature of a registry's storage.
	urlQuery   = regexp.MustCompile(`(https?://[^\s"?]+)\?[^\s"]*`)
	pullDenied = regexp.MustCompile(`(?i)unauthorized|forbidden|denied|authoriz|no basic auth`)
)

// Container returns the pod's container or init container of that name, or else a zero one.
func Container(pod *corev1.Pod, name string) corev1.Container {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if c.Name == name {
			return c
		}
	}
	return corev1.Container{}
}

// WaitingProblem says why a container cannot be started, if its status shows that.
func WaitingProblem(pod *corev1.Pod, status corev1.ContainerStatus) *fault.Error {
	waiting := status.State.Waiting
	if waiting == nil {
		return nil
	}
	c, why := Container(pod, status.Name), Clause(waiting.Message)
	who := "container " + status.Name + " of pod " + pod.Name
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable":
		return pullProblem(who, c.Image, why)
	case "CreateContainerConfigError", "CreateContainerError":
		if m := missingKey.FindStringSubmatch(why); m != nil {
			return fault.Transient(fault.SecretNotFound,
				"the %s %s/%s has no key %s, which %s reads; add the key, or correct it in %s", m[2], pod.Namespace, m[3], m[1], who, envField(c, m[3]))
		}
		if m := missingObject.FindStringSubmatch(why); m != nil {
			return fault.Transient(fault.SecretNotFound,
				"the %s %s/%s, which %s reads, does not exist; create it, or correct its name in %s", kindNames[m[1]], pod.Namespace, m[2], who, envField(c, m[2]))
		}
		advice := "correct the document"
		if strings.Contains(why, "runAsNonRoot") {
			advice = "set a numeric securityContext.runAsUser in spec.podTemplate"
		}
		return fault.Transient(fault.PodRefused, "%s cannot be created: %s; %s", who, why, advice)
	}
	return nil
}

func pullProblem(who, image, why string) *fault.Error {
	what := "the image " + image + " of " + who
	if !strings.Contains(why, image) {
		what = "an image of " + who // an image volume's, which the message names
	} else {
		why = pullPreamble.ReplaceAllString(why, "")
	}
	why = urlQuery.ReplaceAllString(why, "$1")
	advice := "check that the nodes reach and trust the registry, and registry.pullAddress"
	switch cause := strings.ReplaceAll(why, image, ""); {
	case pullDenied.MatchString(cause):
		advice = "put a Docker config Secret for its registry in the namespace and apply again, or check kubernetes.registrySecret"
	case strings.Contains(cause, "not found"), strings.Contains(cause, "manifest unknown"):
		advice = "push it, or correct its name in spec.image, spec.sidecars or spec.podTemplate (for Slipway's own, kubernetes.initImage)"
	}
	return fault.Transient(fault.ImagePullFailed, "%s cannot be pulled: %s; %s", what, why, advice)
}

// envField names where a container's variables refer to a Secret or a ConfigMap.
func envField(c corev1.Container, name string) string {
	field := "env"
	if slices.ContainsFunc(c.EnvFrom, func(from corev1.EnvFromSource) bool {
		return from.SecretRef != nil && from.SecretRef.Name == name || from.ConfigMapRef != nil && from.ConfigMapRef.Name == name
	}) {
		field = "envFrom"
	}
	if c.Name == ServerContainer {
		return "spec." + field
	}
	return "that container's " + field
}

// setupProblem explains a warning from before the pod had a sandbox.
func setupProblem(pod *corev1.Pod, why string) *fault.Error {
	volume := "a volume of pod " + pod.Name
	if m := failedVolume.FindStringSubmatch(why); m != nil {
		volume = fmt.Sprintf("volume %s of pod %s", m[1], pod.Name)
	}
	if m := missingObject.FindStringSubmatch(why); m != nil {
		return fault.Transient(fault.SecretNotFound,
			"the %s %s/%s, which %s holds, does not exist; create it, or correct its name in spec.volumes, a model's or the build's secret, or kubernetes.registrySecret",
			kindNames[m[1]], pod.Namespace, m[2], volume)
	}
	if m := missingVolumeKey.FindStringSubmatch(why); m != nil {
		return fault.Transient(fault.SecretNotFound,
			"the %s of %s has no key %s; add the key, or correct it in spec.volumes or spec.build.secrets", kindNames[m[1]], volume, m[2])
	}
	if strings.Contains(why, "pod sandbox") {
		return fault.Transient(fault.PodRefused, "node %s cannot start pod %s: %s; check spec.runtimeClassName, and the node's network", pod.Spec.NodeName, pod.Name, why)
	}
	return fault.Transient(fault.PodRefused, "%s cannot be mounted: %s; check its storage, or correct spec.volumes", volume, why)
}

// OutOfMemory explains a container that the kernel killed. It is permanent if
// the container has a limit, which is what setting names. who names the container.
func OutOfMemory(who string, c corev1.Container, setting string) *fault.Error {
	if limit := c.Resources.Limits.Memory(); !limit.IsZero() {
		return fault.Permanent(fault.OutOfMemory, "%s ran out of memory at its limit of %s; raise %s", who, limit, setting)
	}
	return fault.Transient(fault.OutOfMemory, "the node of %s ran out of memory; set %s to what it needs", who, setting)
}

package kubernetes

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fetchpod"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	// nonRootID is the user and group of Slipway's own image, and of any that would run as root.
	nonRootID = 65532
	homeDir   = "/home/slipway"
	userName  = "slipway"

	lowPortsSysctl = "net.ipv4.ip_unprivileged_port_start"
	firstHighPort  = 1024
)

// knownUsers have the same number in every image that matters. The kubelet can verify only a number.
var knownUsers = map[string]int64{"bentoml": 1034, "nobody": 65534, "nonroot": nonRootID}

// imageUser is what the USER of an image means for its container.
type imageUser struct {
	// id is nil for a name whose number only the image knows.
	id, group *int64
	// replaced means that the image would run as root, and so has no home for id.
	replaced bool
}

func parseUser(text string) imageUser {
	name, group, _ := strings.Cut(text, ":")
	id, err := strconv.ParseInt(name, 10, 32)
	var user imageUser
	switch known, ok := knownUsers[name]; {
	case name == "" || name == "root" || err == nil && id == 0:
		return imageUser{id: new(int64(nonRootID)), group: new(int64(nonRootID)), replaced: true}
	case ok:
		user.id = &known
	case err == nil:
		user.id = &id
	default:
		return user
	}
	// With runAsUser, a runtime no longer reads the image's group.
	if id, err := strconv.ParseInt(group, 10, 32); err == nil {
		user.group = &id
	} else if known, ok := knownUsers[group]; ok {
		user.group = &known
	}
	return user
}

// restrict fills in what Pod Security's "restricted" asks for, wherever the document has not said otherwise.
// Containers that only a podTemplate brings are left as they are: nothing is known of their images.
func restrict(pod *corev1.PodSpec, rev *revision.Revision) {
	pod.SecurityContext = cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{})
	if security := pod.SecurityContext; security.SeccompProfile == nil {
		security.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}
	server := &pod.Containers[0]
	restrictContainer(pod, server, parseUser(rev.Image.User))

	s, own := rev.Spec(), imageUser{id: new(int64(nonRootID)), group: new(int64(nonRootID))}
	users := map[string]imageUser{cluster.SmokeContainer: own, cluster.AgentContainer: own}
	for _, m := range s.Models {
		switch rev.Delivery(m) {
		case spec.DeliveryInit:
			users[fetchContainer(m)] = own
		case revision.DeliveryInitializer:
			// It may leave files that only their owner can read.
			id := cmp.Or(server.SecurityContext.RunAsUser, own.id)
			users[fetchContainer(m)] = imageUser{id: id, group: server.SecurityContext.RunAsGroup, replaced: true}
		}
	}
	for _, sidecar := range s.Sidecars {
		users[sidecar.Name] = parseUser(rev.Pins.SidecarUsers[sidecar.Image])
	}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i, c := range containers {
			if user, ok := users[c.Name]; ok {
				restrictContainer(pod, &containers[i], user)
			}
		}
	}
	allowLowPorts(pod)
}

func restrictContainer(pod *corev1.PodSpec, c *corev1.Container, user imageUser) {
	c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	own, shared := c.SecurityContext, pod.SecurityContext
	id, nonRoot := cmp.Or(own.RunAsUser, shared.RunAsUser), cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot)
	// runAsNonRoot: false asks for the image's own user, whoever that is.
	if id == nil && (nonRoot == nil || *nonRoot) {
		id, own.RunAsUser = user.id, user.id
		if shared.RunAsGroup == nil {
			own.RunAsGroup = cmp.Or(own.RunAsGroup, user.group)
		}
	}
	root := id == nil && user.replaced || id != nil && *id == 0
	if id != nil && !root {
		if nonRoot == nil {
			own.RunAsNonRoot = new(true)
		}
		if user.replaced {
			giveHome(pod, c)
		}
	}
	if own.Privileged != nil && *own.Privileged {
		return
	}
	// Whoever asks for root means one that can chown and install.
	if !root {
		if own.Capabilities = cmp.Or(own.Capabilities, &corev1.Capabilities{}); own.Capabilities.Drop == nil {
			own.Capabilities.Drop = []corev1.Capability{"ALL"}
		}
	}
	// The API server refuses the two together.
	if own.Capabilities == nil || !slices.Contains(own.Capabilities.Add, "CAP_SYS_ADMIN") {
		own.AllowPrivilegeEscalation = cmp.Or(own.AllowPrivilegeEscalation, new(false))
	}
}

// giveHome stands in for an entry in /etc/passwd: libraries keep caches under HOME, and fail if they cannot name the user.
func giveHome(pod *corev1.PodSpec, c *corev1.Container) {
	if !slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == "HOME" }) {
		if volume := kube.Name("slipway-home-" + c.Name); mountIfFree(c, volume, homeDir) {
			fetchpod.AddVolume(pod, volume, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
		}
	}
	c.Env = withEnv([]corev1.EnvVar{{Name: "HOME", Value: homeDir}, {Name: "USER", Value: userName}}, c.Env)
}

// allowLowPorts lets a server that is not root listen on a port such as 80, which older runtimes keep for root.
func allowLowPorts(pod *corev1.PodSpec) {
	low := slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort < firstHighPort })
	})
	security := pod.SecurityContext
	if low && !pod.HostNetwork && !slices.ContainsFunc(security.Sysctls, func(s corev1.Sysctl) bool { return s.Name == lowPortsSysctl }) {
		security.Sysctls = append(security.Sysctls, corev1.Sysctl{Name: lowPortsSysctl, Value: "0"})
	}
}

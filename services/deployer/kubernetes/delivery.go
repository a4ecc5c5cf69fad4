package kubernetes

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	fetchDir       = "/mnt/model"
	registryVolume = "slipway-registry"
	registryDir    = "/var/run/slipway/registry"
)

// deliverModels brings each model to the pod, and mounts it in the server, its first container.
func deliverModels(pod *corev1.PodSpec, rev *revision.Revision) error {
	models := rev.Spec().Models
	for _, seeded := range rev.Models {
		i := slices.IndexFunc(models, func(m spec.Model) bool { return m.Name == seeded.Name })
		if i < 0 {
			return fault.Permanent(fault.InternalError, "model %q was seeded but is not in the document", seeded.Name)
		}
		model := models[i]
		if cmp.Or(model.Delivery, spec.DeliveryInit) != spec.DeliveryInit {
			return fault.Permanent(fault.Unsupported, "model %q: delivery %q is not available on Kubernetes; use init", model.Name, model.Delivery)
		}
		if rev.Defaults.InitImage == "" {
			return fault.Permanent(fault.Unsupported,
				"model %q needs an init container and there is no image for one; have the operator set kubernetes.initImage", model.Name)
		}
		volume := kube.Name("model-" + model.Name)
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
		pod.InitContainers = append(pod.InitContainers, renderFetch(model, seeded, volume, rev.Defaults))
		server := &pod.Containers[0]
		server.VolumeMounts = append(server.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: model.MountPath, ReadOnly: true})
	}
	if secret := rev.Defaults.RegistrySecret; secret != "" && len(pod.InitContainers) > 0 {
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: registryVolume, VolumeSource: corev1.VolumeSource{
			Secret: &corev1.SecretVolumeSource{
				SecretName: secret,
				Items:      []corev1.KeyToPath{{Key: corev1.DockerConfigJsonKey, Path: "config.json"}},
				// Without the Secret the pull then fails and says so. A volume that cannot be mounted shows in no status.
				Optional: new(true),
			},
		}})
	}
	return nil
}

func renderFetch(model spec.Model, seeded revision.Model, volume string, defaults revision.Defaults) corev1.Container {
	fetch := corev1.Container{
		Name:                     kube.Name("fetch-" + model.Name),
		Image:                    defaults.InitImage,
		Args:                     fetchArgs(model, seeded, defaults),
		VolumeMounts:             []corev1.VolumeMount{{Name: volume, MountPath: fetchDir}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	if defaults.RegistrySecret != "" {
		fetch.Env = []corev1.EnvVar{{Name: "DOCKER_CONFIG", Value: registryDir}}
		fetch.VolumeMounts = append(fetch.VolumeMounts, corev1.VolumeMount{Name: registryVolume, MountPath: registryDir, ReadOnly: true})
	}
	return fetch
}

func fetchArgs(model spec.Model, seeded revision.Model, defaults revision.Defaults) []string {
	args := []string{
		"fetch", seeded.From.URI, fetchDir,
		"--listing", defaults.Artifacts + "@" + seeded.From.Listing,
		"--report", corev1.TerminationMessagePathDefault,
	}
	if defaults.PlainHTTP {
		args = append(args, "--plain-http")
	}
	// A copy is unpacked, and checked against sha256, already.
	if model.SHA256 != "" && !seeded.Copied {
		args = append(args, "--sha256", model.SHA256)
	}
	if digest := cmp.Or(seeded.Digest, model.Digest); digest != "" {
		args = append(args, "--digest", digest)
	}
	if model.Unpack && !seeded.Copied {
		args = append(args, "--unpack")
	}
	for i, arg := range args {
		args[i] = literal(arg)
	}
	return args
}

package kubernetes

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/fetchpod"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/weights"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const fetchDir = "/mnt/model"

// delivery brings a revision's models to a pod, whose first container is the server.
type delivery struct {
	pod *corev1.PodTemplateSpec
	rev *revision.Revision
	// onNode is the pinned size of the models that init containers have fetched so far.
	onNode int64
}

// deliverModels mounts each model that is not baked in, read-only, in the server.
func deliverModels(pod *corev1.PodTemplateSpec, rev *revision.Revision) error {
	d, models := delivery{pod: pod, rev: rev}, rev.Spec().Models
	for _, seeded := range rev.Models {
		i := slices.IndexFunc(models, func(m spec.Model) bool { return m.Name == seeded.Name })
		if i < 0 {
			return fault.Permanent(fault.InternalError, "model %q was seeded but is not in the document", seeded.Name)
		}
		if rev.Delivery(models[i]) == spec.DeliveryBake {
			continue
		}
		if taken := kube.Name("model-" + seeded.Name); slices.ContainsFunc(rev.Document.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == taken }) {
			return fault.Permanent(fault.InvalidDocument, "spec.volumes: the name %q is reserved for the model %s; choose another", taken, seeded.Name)
		}
		mount, err := d.deliver(models[i], seeded)
		if err != nil {
			return err
		}
		mount.MountPath, mount.ReadOnly = models[i].MountPath, true
		server := &pod.Spec.Containers[0]
		server.VolumeMounts = append(server.VolumeMounts, mount)
	}
	return nil
}

// deliver adds what the model needs to the pod, and returns where in which volume its files are.
func (d *delivery) deliver(m spec.Model, seeded revision.Model) (corev1.VolumeMount, error) {
	defaults, name := d.rev.Defaults, fetchContainer(m)
	switch how := d.rev.Delivery(m); how {
	case spec.DeliveryVolume:
		if defaults.StoreClaim == "" || seeded.Digest == "" {
			return corev1.VolumeMount{}, fault.Permanent(fault.Unsupported,
				"model %q is in no store; use delivery: init, or have the operator set kubernetes.store.claim or kubernetes.store.storageClass", m.Name)
		}
		return d.fromClaim(defaults.StoreClaim, fetchpod.TreePath(seeded.Digest)), nil
	case spec.DeliveryImage:
		if seeded.Image == "" {
			return corev1.VolumeMount{}, fault.Permanent(fault.InternalError, "model %q has no image; give all four processes the same version", m.Name)
		}
		volume := kube.Name("model-" + m.Name)
		fetchpod.AddVolume(&d.pod.Spec, volume, corev1.VolumeSource{
			Image: &corev1.ImageVolumeSource{Reference: seeded.Image, PullPolicy: corev1.PullIfNotPresent},
		})
		return corev1.VolumeMount{Name: volume, SubPath: weights.ImageDir[1:]}, nil
	case revision.DeliveryClaim:
		claim, subPath, _ := strings.Cut(m.URI[len("pvc://"):], "/")
		return d.fromClaim(claim, path.Clean("/" + subPath)[1:]), nil
	case spec.DeliveryInit:
		access := d.rev.Access[m.Name]
		if seeded.Copied {
			access = revision.Access{} // the copy is in the registry
		}
		c, err := fetchpod.Fetch(d.pod, name, defaults, access, fetchArgs(m, seeded, defaults)...)
		if err != nil {
			return corev1.VolumeMount{}, err
		}
		d.reserve(&c, seeded.From.Bytes)
		return d.filledBy(c, m), nil
	case revision.DeliveryInitializer:
		c, err := fetchpod.Initializer(d.pod, name, defaults.Initializers[m.Scheme()], defaults.Fetch, d.rev.Access[m.Name], m.URI, fetchDir)
		return d.filledBy(c, m), err
	default:
		return corev1.VolumeMount{}, fault.Permanent(fault.Unsupported, "model %q: delivery %q is not one that this deployer knows; give all four processes the same version", m.Name, how)
	}
}

func fetchContainer(m spec.Model) string { return kube.Name("fetch-" + m.Name) }

// fromClaim gives a claim one volume however many models it holds: a pod with two never starts.
func (d *delivery) fromClaim(claim, subPath string) corev1.VolumeMount {
	for _, v := range d.pod.Spec.Volumes {
		if v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim {
			return corev1.VolumeMount{Name: v.Name, SubPath: subPath}
		}
	}
	volume := kube.Name("claim-" + claim)
	// A read-only source also keeps the pod's fsGroup from changing the files' owners.
	fetchpod.AddVolume(&d.pod.Spec, volume, corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim, ReadOnly: true},
	})
	return corev1.VolumeMount{Name: volume, SubPath: subPath}
}

// filledBy adds an init container, and the empty directory that it fills.
func (d *delivery) filledBy(c corev1.Container, m spec.Model) corev1.VolumeMount {
	volume := kube.Name("model-" + m.Name)
	fetchpod.AddVolume(&d.pod.Spec, volume, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	c.VolumeMounts = slices.Insert(c.VolumeMounts, 0, corev1.VolumeMount{Name: volume, MountPath: fetchDir})
	d.pod.Spec.InitContainers = append(d.pod.Spec.InitContainers, c)
	return corev1.VolumeMount{Name: volume}
}

// reserve has the scheduler find room for a model. A pod counts as the largest of its init
// containers or as the server, not their sum, so each asks for all that is on the node beside it.
func (d *delivery) reserve(c *corev1.Container, bytes int64) {
	if d.onNode += bytes; d.onNode == 0 {
		return
	}
	server := d.pod.Spec.Containers[0].Resources
	requested := c.Resources.Requests.StorageEphemeral().Value() + server.Requests.StorageEphemeral().Value()
	c.Resources.Requests[corev1.ResourceEphemeralStorage] = *resource.NewQuantity(d.onNode+requested, resource.BinarySI)
	// The models would count against a limit too, and have the pod evicted.
	if limit := c.Resources.Limits.StorageEphemeral().Value() + server.Limits.StorageEphemeral().Value(); limit > 0 {
		c.Resources.Limits[corev1.ResourceEphemeralStorage] = *resource.NewQuantity(d.onNode+max(limit, requested), resource.BinarySI)
	}
}

func fetchArgs(m spec.Model, seeded revision.Model, defaults revision.Defaults) []string {
	return slices.Concat([]string{seeded.From.URI, fetchDir}, fetchpod.Listing(defaults, seeded.From),
		[]string{"--report", corev1.TerminationMessagePathDefault}, fetchpod.Checks(m, seeded))
}

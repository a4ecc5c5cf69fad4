package cluster

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/json"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/policy"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// AdmitNamespace refuses those that are no tenant's.
func AdmitNamespace(cfg config.Kubernetes, namespace string) error {
	switch {
	case namespace == cfg.Namespace:
		return fault.Permanent(fault.Forbidden, "namespace %q is Slipway's own (kubernetes.namespace); use another", namespace)
	case strings.HasPrefix(namespace, "kube-"):
		return fault.Permanent(fault.Forbidden, "namespace %q is reserved for Kubernetes, like every kube-* namespace; use another", namespace)
	}
	return nil
}

// Admit refuses a document that asks for more of the cluster than a tenant may have. It does no I/O.
func Admit(cfg config.Kubernetes, hostPaths policy.HostPaths, doc spec.ModelService) error {
	if err := AdmitNamespace(cfg, doc.Metadata.Namespace); err != nil {
		return err
	}
	parts, err := PodParts(doc.Spec)
	if err != nil || cfg.AllowPrivileged {
		return err
	}
	for _, part := range parts {
		if err := part.admitUnprivileged(hostPaths); err != nil {
			return err
		}
	}
	return nil
}

// PodPart is what one field of a document puts in a pod.
type PodPart struct {
	Field string
	Meta  metav1.ObjectMeta
	Pod   corev1.PodSpec
}

// PodParts lists the fields through which a document brings containers, volumes and annotations of its own.
func PodParts(s spec.ServiceSpec) ([]PodPart, error) {
	var sidecars corev1.PodSpec
	for _, sidecar := range s.Sidecars {
		sidecars.Containers = append(sidecars.Containers, sidecar.Container)
	}
	parts := []PodPart{{Field: "spec.sidecars", Pod: sidecars}, {Field: "spec.volumes", Pod: corev1.PodSpec{Volumes: s.Volumes}}}
	if s.Build != nil && s.Build.Job != nil {
		// An annotation can take a container out of its AppArmor profile.
		parts = append(parts, PodPart{Field: "spec.build.job", Meta: metav1.ObjectMeta{Annotations: s.Build.Job.Annotations}})
	}
	if len(s.PodTemplate) == 0 {
		return parts, nil
	}
	template, err := DecodePodTemplate(s.PodTemplate)
	return append(parts, PodPart{"spec.podTemplate", template.ObjectMeta, template.Spec}), err
}

// Images lists those that the part's containers and volumes name.
func (p PodPart) Images() (images []string) {
	for _, c := range slices.Concat(p.Pod.InitContainers, p.Pod.Containers) {
		images = append(images, c.Image)
	}
	for _, c := range p.Pod.EphemeralContainers {
		images = append(images, c.Image)
	}
	for _, volume := range p.Pod.Volumes {
		if volume.Image != nil {
			images = append(images, volume.Image.Reference)
		}
	}
	return slices.DeleteFunc(images, func(image string) bool { return image == "" })
}

// DecodePodTemplate reads a pod template as strictly as the API server can, so
// that no field means one thing when it is admitted and another when it is applied.
func DecodePodTemplate(data []byte) (corev1.PodTemplateSpec, error) {
	var template corev1.PodTemplateSpec
	strict, err := json.UnmarshalStrict(data, &template)
	if err := errors.Join(append(strict, err)...); err != nil {
		return template, fault.Permanent(fault.InvalidDocument, "spec.podTemplate is not a Kubernetes pod template: %w", err)
	}
	return template, nil
}

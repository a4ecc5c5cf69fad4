package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/json"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Admit refuses a document that asks for more of the cluster than a tenant may have. It does no I/O.
func Admit(cfg config.Kubernetes, doc spec.ModelService) error {
	switch namespace := doc.Metadata.Namespace; {
	case namespace == cfg.Namespace:
		return fault.Permanent(fault.Forbidden, "namespace %q is Slipway's own (kubernetes.namespace); use another", namespace)
	case strings.HasPrefix(namespace, "kube-"):
		return fault.Permanent(fault.Forbidden, "namespace %q is reserved for Kubernetes, like every kube-* namespace; use another", namespace)
	}
	if len(doc.Spec.PodTemplate) == 0 {
		return nil
	}
	template, err := DecodePodTemplate(doc.Spec.PodTemplate)
	if err != nil {
		return err
	}
	if asked := privileges(template.Spec); len(asked) > 0 && !cfg.AllowPrivileged {
		return fault.Permanent(fault.Forbidden,
			"spec.podTemplate asks for %s; remove that, or have the operator set kubernetes.allowPrivileged", strings.Join(asked, ", "))
	}
	return nil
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

// privileges names each way in which the pod reaches into its node.
func privileges(pod corev1.PodSpec) []string {
	var asked []string
	note := func(holds bool, format string, args ...any) {
		if holds {
			asked = append(asked, fmt.Sprintf(format, args...))
		}
	}
	note(pod.HostNetwork, "hostNetwork")
	note(pod.HostPID, "hostPID")
	note(pod.HostIPC, "hostIPC")
	for _, volume := range pod.Volumes {
		note(volume.HostPath != nil, "hostPath in volume %q", volume.Name)
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		if security := c.SecurityContext; security != nil {
			note(security.Privileged != nil && *security.Privileged, "privileged in container %q", c.Name)
			note(security.Capabilities != nil && len(security.Capabilities.Add) > 0, "added capabilities in container %q", c.Name)
		}
		note(slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 }), "hostPort in container %q", c.Name)
	}
	return asked
}

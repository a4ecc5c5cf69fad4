package cluster

import (
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	psaapi "k8s.io/pod-security-admission/api"
	psa "k8s.io/pod-security-admission/policy"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/policy"
)

// podSecurity is Kubernetes' own, so that what it learns to refuse is refused here too.
var podSecurity = sync.OnceValues(func() (psa.Evaluator, error) { return psa.NewEvaluator(psa.DefaultChecks(), nil) })

// admitUnprivileged holds a part to the Pod Security level baseline, but for the host paths that are listed.
func (p PodPart) admitUnprivileged(hostPaths policy.HostPaths) error {
	for _, volume := range p.Pod.Volumes {
		if volume.HostPath != nil && !hostPaths.Allows(volume.HostPath.Path) {
			return fault.Permanent(fault.Forbidden, "%s asks for the hostPath %q in volume %q%s; remove it, or have the operator list it in policy.hostPaths "+
				"or set kubernetes.allowPrivileged", p.Field, volume.HostPath.Path, volume.Name, listedPaths(hostPaths))
		}
	}
	evaluator, err := podSecurity()
	if err != nil {
		return err
	}
	pod := p.Pod
	pod.Volumes = slices.DeleteFunc(slices.Clone(pod.Volumes), func(v corev1.Volume) bool { return v.HostPath != nil })
	baseline := psaapi.LevelVersion{Level: psaapi.LevelBaseline, Version: psaapi.LatestVersion()}
	if result := psa.AggregateCheckResults(evaluator.EvaluatePod(baseline, &p.Meta, &pod)); !result.Allowed {
		return fault.Permanent(fault.Forbidden, "%s asks for more than the Pod Security level baseline allows: %s; remove that, "+
			"or have the operator set kubernetes.allowPrivileged", p.Field, result.ForbiddenDetail())
	}
	return nil
}

func listedPaths(hostPaths policy.HostPaths) string {
	if len(hostPaths) == 0 {
		return ""
	}
	return fmt.Sprintf(", and only %q may be mounted (subPath reaches what is below one)", []string(hostPaths))
}

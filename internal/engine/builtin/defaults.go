package builtin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/engine/secrets"
	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Secrets puts a request's build secrets over the operator's, by id, and gives each a key.
// A default that the namespace lacks is dropped; one that was asked for must exist.
func Secrets(ctx context.Context, in *inputs.Inputs, namespace string, asked, defaults []spec.BuildSecret) ([]spec.BuildSecret, error) {
	var found []spec.BuildSecret
	for i, secret := range slices.Concat(asked, defaults) {
		if slices.ContainsFunc(found, func(s spec.BuildSecret) bool { return s.ID == secret.ID }) {
			continue
		}
		secret.Key = cmp.Or(secret.Key, secret.ID)
		switch _, err := secrets.Read(ctx, in.Cluster, namespace, secret); {
		case err == nil:
			found = append(found, secret)
		case i < len(asked) || !errors.Is(err, secrets.ErrMissing):
			return nil, err
		}
	}
	slices.SortFunc(found, func(a, b spec.BuildSecret) int { return cmp.Compare(a.ID, b.ID) })
	return found, nil
}

// Job puts what a request asks of a build's pod over the operator's defaults. It changes neither.
func Job(defaults spec.BuildJob, asked *spec.BuildJob) spec.BuildJob {
	if asked == nil {
		return defaults
	}
	job := spec.BuildJob{
		Resources:          resources(defaults.Resources, asked.Resources),
		ServiceAccountName: cmp.Or(asked.ServiceAccountName, defaults.ServiceAccountName),
		Labels:             merged(defaults.Labels, asked.Labels),
		Annotations:        merged(defaults.Annotations, asked.Annotations),
		Placement:          asked.Placement,
	}
	job.Affinity, job.SchedulerName = cmp.Or(asked.Affinity, defaults.Affinity), cmp.Or(asked.SchedulerName, defaults.SchedulerName)
	job.PriorityClassName = cmp.Or(asked.PriorityClassName, defaults.PriorityClassName)
	job.RuntimeClassName = cmp.Or(asked.RuntimeClassName, defaults.RuntimeClassName)
	if job.NodeSelector == nil {
		job.NodeSelector = defaults.NodeSelector
	}
	if job.Tolerations == nil {
		job.Tolerations = defaults.Tolerations
	}
	if job.TopologySpreadConstraints == nil {
		job.TopologySpreadConstraints = defaults.TopologySpreadConstraints
	}
	job.Env = append(slices.DeleteFunc(slices.Clone(defaults.Env), func(d corev1.EnvVar) bool {
		return slices.ContainsFunc(asked.Env, func(a corev1.EnvVar) bool { return a.Name == d.Name })
	}), asked.Env...)
	return job
}

func resources(defaults, asked *corev1.ResourceRequirements) *corev1.ResourceRequirements {
	if defaults == nil || asked == nil {
		return cmp.Or(asked, defaults)
	}
	r := &corev1.ResourceRequirements{Requests: merged(defaults.Requests, asked.Requests), Limits: merged(defaults.Limits, asked.Limits)}
	// Kubernetes refuses a request above its limit, so the default gives way to what was asked.
	for name, request := range r.Requests {
		limit, limited := r.Limits[name]
		_, askedRequest := asked.Requests[name]
		_, askedLimit := asked.Limits[name]
		switch {
		case !limited || request.Cmp(limit) <= 0 || askedRequest == askedLimit:
		case askedRequest:
			r.Limits[name] = request
		default:
			r.Requests[name] = limit
		}
	}
	return r
}

func merged[M ~map[K]V, K comparable, V any](under, over M) M {
	if len(under) == 0 {
		return maps.Clone(over)
	}
	both := maps.Clone(under)
	maps.Copy(both, over)
	return both
}

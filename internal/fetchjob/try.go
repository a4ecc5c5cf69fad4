package fetchjob

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/fetchpod"
	"github.com/slipway-ml/slipway/internal/job"
	"github.com/slipway-ml/slipway/internal/revision"
)

const (
	roleCheck job.Role = "check"
	// trySeconds ends, and then removes, a Job whose process has died.
	trySeconds = 180
)

// Try has a node pull the init image and run it once, as any Job would, and returns the first JSON object that it prints.
// Unlike work, it does not wait for a failed pull or a refused pod to mend, and its Job is never left for another.
func (r *Runner) Try(ctx context.Context, namespace, id string, args ...string) (said string, err error) {
	k := r.config.Kubernetes
	defaults := revision.Defaults{InitImage: k.InitImage, RegistrySecret: k.RegistrySecret, Fetch: k.Fetch}
	c, err := fetchpod.Slipway(containerName, defaults, args...)
	if err != nil {
		return "", err
	}
	c.ImagePullPolicy = corev1.PullAlways // a node that has the image must still show that it can get it
	pod := basePod(defaults)
	pod.Spec.Containers = []corev1.Container{c}
	want := job.New(namespace, roleCheck, pod)
	want.Name += "-" + id
	want.Spec.ActiveDeadlineSeconds, want.Spec.TTLSecondsAfterFinished = new(int64(trySeconds)), new(int32(trySeconds))
	live, _, err := r.jobs.Ensure(ctx, want)
	if err != nil {
		return "", err
	}
	defer r.jobs.Remove(context.WithoutCancel(ctx), live) //nolint:errcheck // it expires

	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var obstacle *fault.Error
	err = r.jobs.Follow(ctx, live, job.Output{
		Note: func(string) {},
		Stalled: func(why *fault.Error) {
			if why == nil {
				return
			}
			if obstacle = why; why.Reason == fault.ImagePullFailed || why.Reason == fault.PodRefused {
				giveUp()
			}
		},
		Line: func(line string) bool {
			said = line
			return strings.HasPrefix(line, "{")
		},
	})
	if err != nil && ctx.Err() != nil && obstacle != nil {
		return "", obstacle
	}
	return said, err
}

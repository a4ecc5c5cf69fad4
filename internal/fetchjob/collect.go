package fetchjob

import (
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fetchpod"
	"github.com/slipway-ml/slipway/internal/job"
	"github.com/slipway-ml/slipway/internal/revision"
)

// collectSeconds ends a gc Job that hangs, since seeding waits for it.
const collectSeconds = 3600

// Collect removes from the namespace's store claim the trees that keep does not name and no pod mounts.
// keep is called more than once, the last time when no seeding can start. With seeding under way, the error is transient.
func (r *Runner) Collect(ctx context.Context, namespace string, defaults revision.Defaults, keep func() ([]string, error), dryRun bool) (api.Collected, error) {
	none := api.Collected{Namespace: namespace, DryRun: dryRun, Trees: []string{}}
	if defaults.StoreClaim == "" {
		return none, nil
	}
	claim, err := r.cluster.ClaimsIn(namespace).Get(ctx, defaults.StoreClaim)
	if err != nil {
		return none, cluster.Unavailable(err)
	}
	if claim == nil || claim.Status.Phase != corev1.ClaimBound || claim.DeletionTimestamp != nil {
		return none, nil
	}

	// A Job's arguments cannot change, so they are found before the lock and checked under it.
	kept, _, err := r.needed(ctx, claim, keep)
	if err != nil {
		return none, err
	}
	want, err := collectJob(namespace, defaults, kept, dryRun)
	if err != nil {
		return none, err
	}
	lock, err := r.lock(ctx, want)
	if err != nil {
		return none, err
	}
	// Nobody adopts this Job, so it goes even if ctx ends.
	defer r.jobs.Remove(context.WithoutCancel(ctx), lock) //nolint:errcheck // a lock expires
	needed, idle, err := r.needed(ctx, claim, keep)
	if err != nil {
		return none, err
	}
	if slices.ContainsFunc(needed, func(digest string) bool { return !slices.Contains(kept, digest) }) {
		return none, seedingUnderWay(namespace, "a model has just been added")
	}
	if err := r.dismiss(ctx, idle); err != nil {
		return none, err
	}

	last, err := r.follow(ctx, lock, Output{})
	if err != nil {
		return none, err
	}
	if last.Collected == nil {
		return none, wrongResult(roleCollect)
	}
	last.Collected.Namespace = namespace
	return *last.Collected, nil
}

// needed returns the trees that must stay, and the seeding Jobs that are not running. It fails if one is.
func (r *Runner) needed(ctx context.Context, claim *corev1.PersistentVolumeClaim, keep func() ([]string, error)) (trees []string, idle []*batchv1.Job, err error) {
	if idle, err = r.noSeeding(ctx, claim.Namespace); err != nil {
		return nil, nil, err
	}
	if trees, err = keep(); err != nil {
		return nil, nil, err
	}
	pods, err := r.cluster.PodsIn(claim.Namespace).List(ctx, "")
	if err != nil {
		return nil, nil, cluster.Unavailable(err)
	}
	trees = slices.Concat(trees, mountedTrees(pods, claim.Name))
	slices.Sort(trees)
	return slices.Compact(trees), idle, nil
}

// mountedTrees returns the digests of the trees that the pods mount from the claim, in whole or in part.
func mountedTrees(pods []*corev1.Pod, claim string) (digests []string) {
	for _, pod := range pods {
		if cluster.Ended(pod) {
			continue
		}
		fromClaim := map[string]bool{}
		for _, volume := range pod.Spec.Volumes {
			fromClaim[volume.Name] = volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == claim
		}
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			for _, mount := range c.VolumeMounts {
				if digest, ok := fetchpod.TreeAt(mount.SubPath); ok && fromClaim[mount.Name] {
					digests = append(digests, digest)
				}
			}
		}
	}
	return digests
}

func collectJob(namespace string, defaults revision.Defaults, keep []string, dryRun bool) (*batchv1.Job, error) {
	args := []string{"gc", "--store", storeDir, "--job"}
	if dryRun {
		args = append(args, "--dry-run")
	}
	for _, digest := range keep {
		args = append(args, "--keep", digest)
	}
	c, err := fetchpod.Slipway(containerName, defaults, args...)
	if err != nil {
		return nil, err
	}
	pod := basePod(defaults)
	pod.Spec.Containers = []corev1.Container{c}
	mountStore(&pod.Spec, defaults.StoreClaim)
	want := job.New(namespace, roleCollect, pod)
	want.Spec.Suspend, want.Spec.ActiveDeadlineSeconds = new(true), new(int64(collectSeconds))
	return want, nil
}

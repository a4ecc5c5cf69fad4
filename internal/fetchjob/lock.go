package fetchjob

// Seeding and gc exclude each other without a lock on the file system. Each makes its Job
// suspended, then looks for the other's, and only then lets its own run: whichever looks
// second sees the first. A suspended Job is removed only if it is unchanged, so either its
// owner's resumption fails or the removal does.

import (
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/job"
)

const (
	// lockExpiry is how long a gc Job may stay suspended, or finished, before its owner counts as dead.
	lockExpiry = time.Minute
	// lingering is how long gc waits for the pods of seeding Jobs that are gone.
	lingering = 15 * time.Second
	lockPoll  = 2 * time.Second
)

// lock makes the namespace's one gc Job.
func (r *Runner) lock(ctx context.Context, want *batchv1.Job) (*batchv1.Job, error) {
	if _, err := r.collecting(ctx, want.Namespace); err != nil {
		return nil, err
	}
	live, made, err := r.jobs.Ensure(ctx, want)
	if err == nil && !made {
		err = fault.Transient(fault.WaitingForRequest, "another gc is under way in namespace %s (Job %s); try again when it has finished", live.Namespace, live.Name)
	}
	return live, err
}

// noCollection fails with a wait if gc runs in the namespace, or is about to.
func (r *Runner) noCollection(ctx context.Context, namespace string) error {
	what, err := r.collecting(ctx, namespace)
	if what == "" {
		return err
	}
	return fault.Waiting(fault.WaitingForDeletion, lockPoll, "waiting for gc to finish with the store of namespace %s (%s)", namespace, what)
}

// collecting names the gc Job or pod that is at work, if any. It removes a Job that a dead process left.
func (r *Runner) collecting(ctx context.Context, namespace string) (string, error) {
	locks, err := r.cluster.JobsIn(namespace).List(ctx, roleCollect.Selector())
	if err != nil {
		return "", cluster.Unavailable(err)
	}
	pods, err := r.livePods(ctx, namespace, roleCollect)
	if err != nil {
		return "", err
	}
	started := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
	for _, lock := range locks {
		if expired(lock, started, time.Now()) {
			if err = r.cluster.JobsIn(namespace).Delete(ctx, lock.Name, cluster.Unchanged(lock)); err == nil {
				continue
			}
			if !apierrors.IsConflict(err) {
				return "", cluster.Unavailable(err)
			}
		}
		if job.Ending(lock) == nil {
			return "Job " + lock.Name, nil
		}
	}
	if len(pods) > 0 {
		return "pod " + pods[0].Name, nil
	}
	return "", nil
}

// expired reports whether a live owner would have resumed or removed the gc Job by now.
func expired(lock *batchv1.Job, started bool, now time.Time) bool {
	age := now.Sub(lock.CreationTimestamp.Time)
	if ending := job.Ending(lock); ending != nil {
		return now.Sub(ending.LastTransitionTime.Time) > lockExpiry
	}
	if job.Suspended(lock) {
		return age > lockExpiry
	}
	return !started && age > patience+lockExpiry
}

// noSeeding fails if seeding runs in the namespace. It returns the seeding Jobs that are suspended or finished.
func (r *Runner) noSeeding(ctx context.Context, namespace string) ([]*batchv1.Job, error) {
	jobs, err := r.cluster.JobsIn(namespace).List(ctx, roleSeed.Selector())
	if err != nil {
		return nil, cluster.Unavailable(err)
	}
	for _, seeding := range jobs {
		if !job.Suspended(seeding) && job.Ending(seeding) == nil {
			return nil, seedingUnderWay(namespace, "Job "+seeding.Name)
		}
	}
	for began := time.Now(); ; {
		pods, err := r.livePods(ctx, namespace, roleSeed)
		if len(pods) == 0 {
			return jobs, err
		}
		if time.Since(began) > lingering {
			return nil, seedingUnderWay(namespace, "pod "+pods[0].Name)
		}
		if err := job.Pause(ctx, began); err != nil {
			return nil, err
		}
	}
}

// dismiss removes idle seeding Jobs, so that none starts beside gc, and no success is adopted for a tree that gc removes.
func (r *Runner) dismiss(ctx context.Context, idle []*batchv1.Job) error {
	for _, seeding := range idle {
		err := r.cluster.JobsIn(seeding.Namespace).Delete(ctx, seeding.Name, cluster.Unchanged(seeding))
		if apierrors.IsConflict(err) {
			return seedingUnderWay(seeding.Namespace, "Job "+seeding.Name)
		}
		if err != nil {
			return cluster.Unavailable(err)
		}
	}
	return nil
}

// livePods returns those of a role that may yet touch the store. A pod can outlive its Job.
func (r *Runner) livePods(ctx context.Context, namespace string, role job.Role) ([]*corev1.Pod, error) {
	pods, err := r.cluster.PodsIn(namespace).List(ctx, role.Selector())
	if err != nil {
		return nil, cluster.Unavailable(err)
	}
	return slices.DeleteFunc(pods, cluster.Ended), nil
}

func seedingUnderWay(namespace, what string) error {
	return fault.Transient(fault.WaitingForRequest, "seeding is under way in namespace %s (%s); run gc again when it has finished", namespace, what)
}

package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/checkpoint"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/job"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/kube"
)

const (
	roomPoll        = 2 * time.Second
	discardPatience = 5 * time.Minute
)

// Checkpoints runs the Jobs that make and remove dumps. Any deployer adopts those that another has left.
type Checkpoints struct {
	cfg  config.Kubernetes
	jobs job.Runner
}

// Checkpoints returns the target's.
func (t *Target) Checkpoints(cfg config.Kubernetes) Checkpoints {
	return Checkpoints{cfg, job.Runner{
		Cluster: t.cluster, Installation: t.installation, Patience: discardPatience,
		MemorySetting: "kubernetes.fetch.limits.memory", InitMemorySetting: "kubernetes.fetch.limits.memory", StorageSetting: "spec.resources",
		Remedies: cluster.Remedies{Resources: "spec.resources", Placement: "spec"}, SecurityAdvice: "let the namespace run privileged pods",
	}}
}

// Make is one attempt at a part's checkpoint. It tells running why the Job has not started, or nil, and calls made
// while the Job is still there to be adopted. An error with the reason [fault.WaitingForRoom] means that it gave way to a replica.
func (c Checkpoints) Make(ctx context.Context, part *revision.Revision, running func(obstacle *fault.Error), made func() error) error {
	want, err := renderCheckpointJob(part, c.cfg.Checkpoints)
	if err != nil {
		return err
	}
	if starved := c.starved(ctx, want.Namespace); starved != nil {
		return cmp.Or(c.stop(ctx, want.Namespace, want.Name), starved)
	}
	timeout := checkpoint.Options(part).Timeout.Duration
	c.jobs.Patience, c.jobs.Companion = timeout, dumpedContainer
	live, err := c.ensure(ctx, want)
	if err != nil {
		return err
	}
	running(nil)
	following, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for tick := time.Tick(roomPoll); following.Err() == nil; <-tick {
			if starved := c.starved(following, want.Namespace); starved != nil {
				cancel(starved)
			}
		}
	}()
	var obstacle *fault.Error
	err = c.follow(following, live, made, func(now *fault.Error) {
		obstacle = cmp.Or(now, obstacle)
		running(now)
	})
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case following.Err() != nil:
		return cmp.Or(c.jobs.Remove(ctx, live), context.Cause(following))
	case fault.Of(err).Reason != fault.WorkerLost || time.Since(live.CreationTimestamp.Time) < timeout:
		return err
	case obstacle != nil:
		return fault.Transient(obstacle.Reason, "no dump within %s (checkpoint.timeout); the Job was held up: %w", timeout, obstacle)
	}
	return fault.Transient(fault.CheckpointFailed,
		"no dump within %s (checkpoint.timeout); the server must write $DYN_CHECKPOINT_READY_FILE, and the node agent must run on its node", timeout)
}

// Discard ends the making of a checkpoint, and removes what its claim holds of it.
func (c Checkpoints) Discard(ctx context.Context, namespace, id string, place checkpoint.Place, stalled func(*fault.Error)) error {
	if err := c.stop(ctx, namespace, checkpointJobName(roleCheckpoint, id)); err != nil || place.Claim == "" {
		return err
	}
	if claim, err := c.jobs.Cluster.ClaimsIn(namespace).Get(ctx, place.Claim); err != nil {
		return cluster.Unavailable(err)
	} else if claim == nil {
		return nil
	}
	want, err := renderDiscardJob(namespace, id, place, c.cfg)
	if err != nil {
		return err
	}
	live, err := c.ensure(ctx, want)
	if err != nil {
		return err
	}
	if err := c.follow(ctx, live, func() error { return nil }, stalled); err != nil {
		return err
	}
	// If it stayed, it would be adopted for the next deletion of this ID.
	return c.jobs.Remove(ctx, live)
}

// ensure adopts the Job, or makes it once no pod of an earlier one can write to the dump.
func (c Checkpoints) ensure(ctx context.Context, want *batchv1.Job) (*batchv1.Job, error) {
	live, err := c.jobs.Cluster.JobsIn(want.Namespace).Get(ctx, want.Name)
	if err != nil {
		return nil, cluster.Unavailable(err)
	} else if live == nil {
		if err := c.stop(ctx, want.Namespace, want.Name); err != nil {
			return nil, err
		}
	}
	live, _, err = c.jobs.Ensure(ctx, want)
	return live, err
}

// stop removes a Job, and waits until its pod is gone.
func (c Checkpoints) stop(ctx context.Context, namespace, name string) error {
	live, err := c.jobs.Cluster.JobsIn(namespace).Get(ctx, name)
	if err != nil {
		return cluster.Unavailable(err)
	} else if live != nil && !kube.IsManaged(live) {
		return nil
	} else if live != nil {
		err = c.jobs.Remove(ctx, live)
	}
	for began := time.Now(); err == nil; err = job.Pause(ctx, began) {
		pods, err := c.jobs.Cluster.PodsIn(namespace).List(ctx, batchv1.JobNameLabel+"="+name)
		if err != nil {
			return cluster.Unavailable(err)
		} else if len(pods) == 0 {
			return nil
		}
	}
	return err
}

// follow returns the outcome in the Job's log. If done fails, the Job stays.
func (c Checkpoints) follow(ctx context.Context, live *batchv1.Job, done func() error, stalled func(*fault.Error)) error {
	ctx, keep := context.WithCancel(ctx)
	defer keep()
	var outcome error
	err := c.jobs.Follow(ctx, live, job.Output{Note: func(string) {}, Stalled: stalled, Line: func(text string) bool {
		var line api.JobLine
		_ = json.Unmarshal([]byte(text), &line) // other containers print other things
		switch failure := line.Failure; {
		case line.Checkpoint != "":
			if outcome = done(); outcome != nil {
				keep()
			}
		case failure == nil || failure.Reason == fault.WorkerLost:
			return false
		case failure.Permanent:
			outcome = fault.Permanent(failure.Reason, "%s", failure.Message)
		default:
			outcome = fault.Transient(failure.Reason, "%s", failure.Message)
		}
		return true
	}})
	if outcome != nil && errors.Is(err, context.Canceled) {
		return outcome
	}
	return cmp.Or(err, outcome)
}

// starved names a replica of the namespace that lacks room, which a Job may hold or take. What cannot be read holds nothing back.
func (c Checkpoints) starved(ctx context.Context, namespace string) error {
	const giveWay = "the Job gives way to %s, which lacks room"
	pods, _ := c.jobs.Cluster.PodsIn(namespace).List(ctx, kube.ManagedSelector+",!"+batchv1.JobNameLabel)
	for _, pod := range pods {
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Reason == corev1.PodReasonUnschedulable && strings.Contains(c.Message, "Insufficient")
		}) {
			return fault.Transient(fault.WaitingForRoom, giveWay, "pod "+pod.Name)
		}
	}
	deployments, _ := cluster.In[appsv1.Deployment](c.jobs.Cluster, cluster.Deployments, namespace).List(ctx, kube.ManagedSelector)
	for _, d := range deployments {
		if slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
			return c.Type == appsv1.DeploymentReplicaFailure && strings.Contains(c.Message, "exceeded quota")
		}) {
			return fault.Transient(fault.WaitingForRoom, giveWay, "Deployment "+d.Name)
		}
	}
	return nil
}

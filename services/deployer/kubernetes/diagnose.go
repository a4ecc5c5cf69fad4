package kubernetes

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

// A probe, a mount or a claim that fails changes no object that is watched, so a rollout that waits is looked at again.
const (
	recheckUnexplained = 3 * time.Second
	recheckExplained   = 10 * time.Second
)

// finding is why a rollout is stuck.
type finding struct {
	problem *fault.Error
	// pod and container are set where events or a log can say more.
	pod       *corev1.Pod
	container string
	// ranFor is how long it has been running, if it fails a probe.
	ranFor time.Duration
	// end is the container's last failed run, and log what the kubelet kept of it.
	end *corev1.ContainerStateTerminated
	log []string
}

// diagnose adds the cause to a report that is not Ready, if the cluster shows one.
func (t *Target) diagnose(ctx context.Context, r rollout, report *target.Report) {
	found := r.finding(time.Now())
	switch {
	case found.problem == nil, found.problem.Reason == fault.Unschedulable:
		found.problem = cmp.Or(t.hiddenObstacle(ctx, r), found.problem)
	case found.problem.Reason == fault.ProbeFailing && found.pod != nil:
		failure, _ := t.cluster.Probes(ctx, found.pod, found.container)
		// The kubelet's event can come late, and is worth a short wait.
		if found.problem = nil; failure != "" || found.ranFor >= eventAllowance {
			found.problem = probeFailing(found.pod, found.container, failure)
		}
	case found.problem.Reason == fault.CrashLoop, found.problem.Reason == fault.OutOfMemory:
		t.explainEnd(ctx, &found)
	}
	report.Problem, report.Log = found.problem, found.log
	if report.Available < report.Wanted {
		recheck := recheckExplained
		if found.problem == nil {
			recheck = recheckUnexplained
		}
		report.Recheck = min(cmp.Or(report.Recheck, recheck), recheck)
	}
}

// explainEnd adds what a pod's status lacks about a run that ended.
func (t *Target) explainEnd(ctx context.Context, f *finding) {
	if f.end == nil {
		return
	}
	if len(f.log) == 0 {
		// The kubelet keeps no lines of a run that exited with 0, nor of most sidecars.
		f.log = t.logOf(ctx, f.pod, f.container)
	}
	if f.problem.Reason != fault.CrashLoop {
		return
	}
	kind := f.problem.Kind
	f.problem = crashed(f.pod, f.container, f.end, f.log)
	if failure, killed := t.cluster.Probes(ctx, f.pod, f.container); killed {
		f.problem = killedByProbe(f.pod, f.container, failure)
	}
	f.problem.Kind = kind
}

// logOf returns the last lines of the container's last run that ended.
func (t *Target) logOf(ctx context.Context, pod *corev1.Pod, container string) []string {
	ctx, cancel := context.WithTimeout(ctx, recheckUnexplained)
	defer cancel()
	restarted := slices.ContainsFunc(statusesOf(pod), func(s corev1.ContainerStatus) bool { return s.Name == container && s.State.Running != nil })
	stream, err := t.cluster.Client.Log(ctx, pod.Namespace, pod.Name, corev1.PodLogOptions{Container: container, Previous: restarted, TailLines: new(int64(logLines))})
	if err != nil {
		return nil
	}
	defer stream.Close()
	text, _ := io.ReadAll(io.LimitReader(stream, 16<<10))
	return lastLines(string(text))
}

// hiddenObstacle looks at the oldest of the goal's pods that wait, since they all have the same volumes.
func (t *Target) hiddenObstacle(ctx context.Context, r rollout) *fault.Error {
	waiting := slices.DeleteFunc(slices.Clone(r.pods), func(pod *corev1.Pod) bool { return !r.current(pod) || pod.Status.Phase != corev1.PodPending })
	if len(waiting) == 0 {
		return nil
	}
	return t.cluster.HiddenObstacle(ctx, slices.MinFunc(waiting, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }))
}

// finding returns the gravest problem that the statuses of the goal's pods show.
func (r rollout) finding(now time.Time) finding {
	remedies := cluster.Remedies{Resources: "spec.resources", Placement: "spec"}
	for _, pod := range r.pods {
		if !r.current(pod) && pod.DeletionTimestamp == nil && pod.Spec.NodeName != "" && !cluster.Ended(pod) {
			remedies.Replaced = append(remedies.Replaced, pod)
		}
	}
	var found []finding
	for _, pod := range r.pods {
		if !r.current(pod) || podReady(pod) || cluster.Ended(pod) {
			continue
		}
		found = append(found, finding{problem: remedies.Unschedulable(pod)})
		for _, status := range statusesOf(pod) {
			// An init container counts as ready once it has succeeded.
			if !status.Ready {
				found = append(found, r.containerFinding(pod, status, now))
			}
		}
	}
	for _, c := range r.deployment.Status.Conditions {
		if r.observed() && c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			found = append(found, finding{problem: remedies.Refused("a new pod", c.Message)})
		}
	}
	return slices.MaxFunc(append(found, finding{}), func(a, b finding) int { return a.gravity() - b.gravity() })
}

// gravity puts a failing probe last, since it may only be a model that loads, or follow from another container's trouble.
func (f finding) gravity() int {
	switch {
	case f.problem == nil:
		return 0
	case f.problem.Kind == fault.KindPermanent:
		return 3
	case f.problem.Reason == fault.ProbeFailing:
		return 1
	}
	return 2
}

func statusesOf(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

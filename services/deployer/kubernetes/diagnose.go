package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

const (
	// crashLimit is how many failed runs of a new pod's container fail its rollout.
	crashLimit = 3
	// probeAllowance is how long a container may run unready before that is worth a word.
	probeAllowance = 10 * time.Second
	logLines       = 20
)

// finding is why a rollout is stuck.
type finding struct {
	problem *fault.Error
	// When a container's run failed, these say whose, and what the kubelet kept of its log.
	pod, container string
	log            []string
}

// diagnose adds the cause to a report that is not Ready, if the cluster shows one.
func (t *Target) diagnose(ctx context.Context, r rollout, report *target.Report) {
	found := r.finding(time.Now())
	report.Problem, report.Log = found.problem, found.log
	if found.problem == nil || found.problem.Reason == fault.Unschedulable {
		report.Problem = cmp.Or(t.volumeProblem(ctx, r), found.problem)
		if report.Recheck == 0 && report.Available < report.Wanted {
			report.Recheck = probeAllowance / 2 // a probe or a mount that goes on failing changes no object that is watched
		}
	}
	if found.container == "" || len(found.log) > 0 {
		return
	}
	// The kubelet keeps no lines of a run that exited with 0.
	stream, err := t.cluster.Client.Log(ctx, r.deployment.Namespace, found.pod, corev1.PodLogOptions{Container: found.container, TailLines: new(int64(logLines))})
	if err != nil {
		return
	}
	defer stream.Close()
	text, _ := io.ReadAll(io.LimitReader(stream, 16<<10))
	report.Log = lastLines(string(text))
}

// volumeProblem looks at the oldest of the goal's pods that wait, since they all have the same volumes.
func (t *Target) volumeProblem(ctx context.Context, r rollout) *fault.Error {
	waiting := slices.DeleteFunc(slices.Clone(r.pods), func(pod *corev1.Pod) bool { return !r.current(pod) || pod.Status.Phase != corev1.PodPending })
	if len(waiting) == 0 {
		return nil
	}
	return t.cluster.VolumeProblem(ctx, slices.MinFunc(waiting, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }))
}

// finding returns the first permanent problem of the goal's pods, else the first of any kind.
func (r rollout) finding(now time.Time) finding {
	var found []finding
	for _, pod := range r.pods {
		if r.current(pod) && !podReady(pod) && pod.Status.Phase != corev1.PodFailed {
			found = append(found, r.podFindings(pod, now)...)
		}
	}
	for _, c := range r.deployment.Status.Conditions {
		if r.observed() && c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			found = append(found, finding{problem: fault.Transient(fault.PodRefused,
				"the cluster refuses the pods: %s; correct the document, or the namespace's quota or policy", c.Message)})
		}
	}
	if len(found) == 0 {
		return finding{}
	}
	return found[max(0, slices.IndexFunc(found, func(f finding) bool { return f.problem.Kind == fault.KindPermanent }))]
}

func (r rollout) podFindings(pod *corev1.Pod, now time.Time) []finding {
	var found []finding
	if why := cluster.Unschedulable(pod); why != "" {
		found = append(found, finding{problem: fault.Transient(fault.Unschedulable,
			"no node can run pod %s: %s; ask for less in spec.resources, or add a node that fits", pod.Name, why)})
	}
	// An init container counts as ready once it has succeeded.
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Ready {
			continue
		}
		if f := r.containerFinding(pod, status, now); f.problem != nil {
			found = append(found, f)
		}
	}
	return found
}

func (r rollout) containerFinding(pod *corev1.Pod, status corev1.ContainerStatus, now time.Time) finding {
	who := "container " + status.Name + " of pod " + pod.Name
	if problem := cmp.Or(imageVolumeProblem(pod, status), cluster.WaitingProblem(who, status)); problem != nil {
		return finding{problem: problem}
	}
	isInit := slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == status.Name })
	running := status.State.Running
	if isInit && status.State.Terminated != nil && status.State.Terminated.ExitCode == 0 {
		return finding{}
	}
	if end := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); end != nil && (running == nil || r.fresh) {
		runs := int(status.RestartCount)
		if running == nil {
			runs++
		}
		f := finding{problem: failedRun(who, end, isInit, runs)}
		if !r.fresh {
			f.problem.Kind = fault.KindTransient // these pods have served, so the revision is not at fault
		}
		if f.problem.Reason == fault.CrashLoop || f.problem.Reason == fault.OutOfMemory {
			f.pod, f.container, f.log = pod.Name, status.Name, lastLines(end.Message)
		}
		return f
	}
	if running != nil && !isInit && now.Sub(running.StartedAt.Time) >= probeAllowance {
		return finding{problem: fault.Transient(fault.ProbeFailing,
			"%s runs but fails its readiness probe; unless it is still loading, check spec.port and spec.readyPath, and that it listens on 0.0.0.0", who)}
	}
	return finding{}
}

// failedRun explains the last of a container's failed runs.
func failedRun(who string, end *corev1.ContainerStateTerminated, isInit bool, runs int) *fault.Error {
	classify := fault.Transient
	if runs >= crashLimit {
		classify = fault.Permanent
	}
	limit := "spec.resources"
	if isInit {
		limit = "kubernetes.fetch.limits or spec.podTemplate"
	}
	var report api.FetchReport
	switch {
	case end.Reason == "OOMKilled":
		return classify(fault.OutOfMemory, "%s ran out of memory; raise its limit in %s", who, limit)
	case end.Reason == "StartError" && (strings.Contains(end.Message, "executable file not found") || strings.Contains(end.Message, "no such file")):
		cause := end.Message[max(0, strings.LastIndex(end.Message, "exec: ")):] // without the runtime's chain of callers
		return fault.Permanent(fault.CommandNotFound, "%s cannot start: %s; check spec.command", who, cluster.Clause(strings.TrimSuffix(cause, ": unknown")))
	case isInit && json.Unmarshal([]byte(end.Message), &report) == nil && report.Reason != "":
		// A fetch knows better than a count of runs whether trying again can help.
		if classify = fault.Transient; report.Permanent {
			classify = fault.Permanent
		}
		return classify(report.Reason, "%s: %s", who, report.Message)
	}
	return classify(fault.CrashLoop, "%s exited with status %d; its log should say why", who, end.ExitCode)
}

func lastLines(text string) []string {
	if text = strings.TrimRight(text, "\r\n"); text == "" {
		return nil
	}
	lines := strings.Split(text, "\n")
	return lines[max(0, len(lines)-logLines):]
}

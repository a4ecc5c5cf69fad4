package kubernetes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
)

const (
	// crashLimit is how many failed runs of a new pod's container fail its rollout.
	crashLimit = 3
	// probeAllowance is how long a container may run unready before that is worth a word.
	probeAllowance = 7 * time.Second
	// eventAllowance takes its place while no event says what the probe got.
	eventAllowance = 30 * time.Second
	// loadAllowance does for a replica that is added beside others that answer.
	loadAllowance = 30 * time.Minute
	// logLines go to the stage's log. A message quotes quotedLines of them, up to quotedBytes.
	logLines, quotedLines, quotedBytes = 20, 3, 400
)

// probePreamble is what the kubelet puts before a probe's answer.
var probePreamble = regexp.MustCompile(`^\w+ probe (failed|errored): (HTTP probe failed with |Get "[^"]*": )?(dial tcp \S+ (connect: )?)?`)

func (r rollout) containerFinding(pod *corev1.Pod, status corev1.ContainerStatus, now time.Time) finding {
	if problem := cmp.Or(imageVolumeProblem(pod, status), cluster.WaitingProblem(pod, status)); problem != nil {
		return finding{problem: problem}
	}
	isInit, running := runsToEnd(pod, status.Name), status.State.Running
	if isInit && status.State.Terminated != nil && status.State.Terminated.ExitCode == 0 {
		return finding{}
	}
	f := finding{pod: pod, container: status.Name}
	if end := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); end != nil && (running == nil || r.fresh) {
		runs := int(status.RestartCount)
		if running == nil {
			runs++
		}
		f.problem = failedRun(pod, status.Name, end, runs)
		if !r.fresh {
			f.problem.Kind = fault.KindTransient // these pods have served, so the revision is not at fault
		}
		if f.problem.Reason == fault.CrashLoop || f.problem.Reason == fault.OutOfMemory {
			f.end, f.log = end, lastLines(end.Message)
		}
		return f
	}
	isAgent := status.Name == cluster.AgentContainer
	if isAgent {
		if problem := r.failedModel(pod); problem != nil {
			return finding{problem: problem}
		}
	}
	// The smoke container is unready for as long as the server is, and ends if it has something to say.
	if running == nil || isInit || status.Name == cluster.SmokeContainer || now.Sub(running.StartedAt.Time) < probeAllowance {
		return finding{}
	}
	// A replica that is added to a service which answers is no trouble while it loads.
	loading := status.RestartCount == 0 && neverReady(pod, running) && now.Sub(running.StartedAt.Time) < loadAllowance
	if loading && !r.fresh && slices.ContainsFunc(r.pods, podReady) {
		return finding{}
	}
	if isAgent {
		return finding{problem: r.loadingModels(pod)}
	}
	f.problem, f.ranFor = probeFailing(pod, status.Name, ""), now.Sub(running.StartedAt.Time)
	return f
}

// neverReady reports whether the pod has been unready since before this run began.
func neverReady(pod *corev1.Pod, run *corev1.ContainerStateRunning) bool {
	return !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.LastTransitionTime.After(run.StartedAt.Time)
	})
}

// runsToEnd tells an init container from the server and its sidecars, some of which are listed among the init containers.
func runsToEnd(pod *corev1.Pod, container string) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == container && c.RestartPolicy == nil })
}

func containerOf(pod *corev1.Pod, container string) string {
	return "container " + container + " of pod " + pod.Name
}

// failedRun explains the last of a container's failed runs.
func failedRun(pod *corev1.Pod, container string, end *corev1.ContainerStateTerminated, runs int) (problem *fault.Error) {
	who, isInit := containerOf(pod, container), runsToEnd(pod, container)
	var report api.FetchReport
	reported := json.Unmarshal([]byte(end.Message), &report) == nil && report.Reason != ""
	switch {
	case end.Reason == "OOMKilled":
		problem = cluster.OutOfMemory(who, cluster.Container(pod, container), memoryField(pod, container))
	case end.Reason == "StartError" && mentions(end.Message, "executable file not found", "no such file"):
		cause := end.Message[max(0, strings.LastIndex(end.Message, "exec: ")):] // without the runtime's chain of callers
		return fault.Permanent(fault.CommandNotFound,
			"%s cannot start: %s; check %s", who, cluster.Clause(strings.TrimSuffix(cause, ": unknown")), fieldOf(container, "command"))
	case reported && container == cluster.SmokeContainer:
		return fault.Permanent(report.Reason, "pod %s: %s", pod.Name, report.Message)
	case reported && isInit && report.Permanent:
		// A fetch knows better than a count of runs whether trying again can help.
		return fault.Permanent(report.Reason, "%s: %s", who, report.Message)
	case reported && isInit:
		return fault.Transient(report.Reason, "%s: %s", who, report.Message)
	default:
		problem = crashed(pod, container, end, lastLines(end.Message))
	}
	if problem.Kind = fault.KindTransient; runs >= crashLimit {
		problem.Kind = fault.KindPermanent
	}
	return problem
}

// fieldOf names a container's field as the document has it.
func fieldOf(container, field string) string {
	if container == cluster.ServerContainer {
		return "spec." + field
	}
	return "its " + field + " in spec.sidecars or spec.podTemplate"
}

func memoryField(pod *corev1.Pod, container string) string {
	if container == cluster.AgentContainer || runsToEnd(pod, container) && strings.HasPrefix(container, "fetch-") {
		return "kubernetes.fetch.limits.memory"
	}
	return fieldOf(container, "resources.limits.memory")
}

func crashed(pod *corev1.Pod, container string, end *corev1.ContainerStateTerminated, log []string) *fault.Error {
	said := "logged nothing"
	if len(log) > 0 {
		text := strings.Join(log[max(0, len(log)-quotedLines):], " | ")
		if len(text) > quotedBytes {
			text = "..." + strings.ToValidUTF8(text[len(text)-quotedBytes:], "")
		}
		said = fmt.Sprintf("its log ends %q", text)
	}
	return fault.Transient(fault.CrashLoop, "%s exited with status %d, and %s; mend the program or what it reads, or correct %s",
		containerOf(pod, container), end.ExitCode, said, fieldOf(container, "command, args or env"))
}

// probeFailing takes the kubelet's words for the last failure, which may be none.
func probeFailing(pod *corev1.Pod, container, failure string) *fault.Error {
	advice := "check spec.port and spec.readyPath, and that it listens on 0.0.0.0"
	switch {
	case container != cluster.ServerContainer:
		advice = "check " + fieldOf(container, "probes")
	case strings.Contains(failure, "statuscode"):
		advice = "check spec.readyPath, and `slipway logs`"
	case strings.Contains(failure, "connection refused"):
		advice = "check spec.port, and that it listens on 0.0.0.0"
	}
	return fault.Transient(fault.ProbeFailing, "%s runs but fails its probe%s; unless it is still loading, %s", containerOf(pod, container), probeGot(failure), advice)
}

func killedByProbe(pod *corev1.Pod, container, failure string) *fault.Error {
	return fault.Transient(fault.ProbeFailing,
		"%s was stopped for failing its startup or liveness probe%s; correct that probe in spec.podTemplate or spec.sidecars, or give it longer",
		containerOf(pod, container), probeGot(failure))
}

func probeGot(failure string) string {
	got := strings.Replace(probePreamble.ReplaceAllString(failure, ""), "statuscode: ", "status ", 1)
	if got, _, _ = strings.Cut(got, "\n"); got == "" {
		return ""
	}
	return fmt.Sprintf(" (%.200s)", got)
}

func lastLines(text string) []string {
	if text = strings.TrimRight(text, "\r\n"); text == "" {
		return nil
	}
	lines := strings.Split(text, "\n")
	return lines[max(0, len(lines)-logLines):]
}

package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/pkg/kube"
)

const (
	// annotationGroup holds a [groupNote] on a group's workload.
	annotationGroup = "slipway.dev/group-state"

	// A group is replaced no sooner than firstBackoff after it was made, and twice that for each failure before it.
	firstBackoff, maxBackoff = 5 * time.Second, 5 * time.Minute
	// latePod is how long after a server's start a new pod beside it shows that an earlier one was lost unseen.
	latePod = 10 * time.Second
)

// groupNote is all that is remembered of a group, so that any deployer can carry on.
type groupNote struct {
	Template string `json:"template"`
	Size     int    `json:"size"`
	// Replace means that it started only in the room that others left.
	Replace bool `json:"replace,omitempty"`
	// Members is a hash of its pods' UIDs, from when they were first all there, and Formed that they have since all been ready.
	Members string `json:"members,omitempty"`
	Formed  bool   `json:"formed,omitempty"`
	// Failures counts the short-lived groups before it. Reason and Message say what ended the last.
	Failures int          `json:"failures,omitempty"`
	Reason   fault.Reason `json:"reason,omitempty"`
	Message  string       `json:"message,omitempty"`
}

// liveGroup is a group as it was just read.
type liveGroup struct {
	name string
	// workload is nil once it is being deleted, when the rest is only to be cleared away.
	workload *kube.Object
	objects  []*kube.Object
	pods     []*corev1.Pod
	note     groupNote
	ready    bool
	// broken says why it has to be replaced, if it has.
	broken *fault.Error
	// crashed is the pod whose container that was, if it was one.
	crashed *corev1.Pod
	crash   corev1.ContainerStatus
}

// findGroups returns those of the part that have an object or a pod, oldest first.
func (p *pass) findGroups(ctx context.Context) ([]*liveGroup, error) {
	// The watches may have yet to see a group that was just made.
	for _, m := range []*manifest{p.want, p.serving} {
		if m != nil && m.spec.Grouped() {
			if err := p.list(ctx, m.way.resource, p.ref.Namespace); err != nil {
				return nil, err
			}
		}
	}
	var groups []*liveGroup
	named := func(name string) *liveGroup {
		if i := slices.IndexFunc(groups, func(g *liveGroup) bool { return g.name == name }); i >= 0 {
			return groups[i]
		}
		groups = append(groups, &liveGroup{name: name})
		return groups[len(groups)-1]
	}
	for _, object := range p.owned() {
		if name := object.GetLabels()[labelGroup]; name != "" && podset.ComponentOf(object) == p.component() {
			g := named(name)
			g.objects = append(g.objects, object)
			if note, isWorkload := object.GetAnnotations()[annotationGroup]; isWorkload && json.Unmarshal([]byte(note), &g.note) == nil && object.GetDeletionTimestamp() == nil {
				g.workload = object
			}
		}
	}
	for _, pod := range p.pods {
		if name := pod.Labels[labelGroup]; name != "" {
			g := named(name)
			g.pods = append(g.pods, pod)
		}
	}
	for _, g := range groups {
		if g.workload != nil {
			g.examine(p.terminationDelay(), p.now)
		}
	}
	slices.SortFunc(groups, func(a, b *liveGroup) int { return cmp.Compare(serialOf(a.name), serialOf(b.name)) })
	return groups, nil
}

func (p *pass) terminationDelay() time.Duration {
	for _, m := range []*manifest{p.want, p.serving} {
		if m != nil && m.spec.Grouped() {
			return m.rev.Defaults.Groups.TerminationDelay
		}
	}
	return 0
}

func (g *liveGroup) mended() bool {
	for _, w := range ways {
		if w.resource == g.workload.Resource {
			return w.mends
		}
	}
	return false
}

// examine says whether the group is ready or broken, and brings its note up to date.
func (g *liveGroup) examine(delay time.Duration, now time.Time) {
	staying := slices.DeleteFunc(slices.Clone(g.pods), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil || cluster.Ended(pod) })
	var uids []string
	for _, pod := range staying {
		uids = append(uids, string(pod.UID))
	}
	members, whole, mended := shortHash(12, uids), len(staying) == g.note.Size, g.mended()
	g.findCrash(mended)
	if whole && g.crashed == nil && (mended || g.note.Members == "" && !joinedLate(staying)) && g.note.Members != members {
		g.note.Members, g.note.Formed = members, false
	}
	unready := slices.IndexFunc(staying, func(pod *corev1.Pod) bool { return unreadyFor(pod, now) > delay })
	switch {
	// A controller that mends would do so for ever to a program that cannot start, and leave no trace of why.
	case g.crashed != nil && (!mended || !g.note.Formed):
		end := cmp.Or(g.crash.LastTerminationState.Terminated, g.crash.State.Terminated, &corev1.ContainerStateTerminated{})
		g.broken = failedRun(g.crashed, g.crash.Name, end, g.note.Failures+1)
	case !mended && (len(staying) < len(g.pods) || g.note.Members != members && (whole || g.note.Members != "")):
		g.broken = fault.Transient(fault.ReplicasNotReady, "group %s lost a pod", g.name)
	case g.note.Formed && unready >= 0:
		g.broken = fault.Transient(fault.ReplicasNotReady, "pod %s was unready for more than %s", staying[unready].Name, delay)
	case whole && g.crashed == nil && !slices.ContainsFunc(staying, func(pod *corev1.Pod) bool { return !podReady(pod) }):
		g.ready, g.note.Formed, g.note.Reason, g.note.Message = true, true, "", ""
	}
}

// findCrash looks for a server that has ended by itself, or with every for any container that has run again.
func (g *liveGroup) findCrash(every bool) {
	for _, pod := range g.pods {
		for _, status := range statusesOf(pod) {
			isServer := status.Name == cluster.ServerContainer
			exited := isServer && status.State.Terminated != nil && pod.DeletionTimestamp == nil && !cluster.Ended(pod)
			if exited || status.RestartCount > 0 && (every || isServer) {
				g.crashed, g.crash = pod, status
				return
			}
		}
	}
}

func joinedLate(pods []*corev1.Pod) bool {
	newest := slices.MaxFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		running := cluster.ServerStatus(pod).State.Running
		return running != nil && newest.CreationTimestamp.Sub(running.StartedAt.Time) > latePod
	})
}

func unreadyFor(pod *corev1.Pod, now time.Time) time.Duration {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue {
			return now.Sub(c.LastTransitionTime.Time)
		}
	}
	return 0
}

func (g *liveGroup) age(now time.Time) time.Duration {
	return now.Sub(g.workload.GetCreationTimestamp().Time)
}

// backoff is how much longer a broken group is left as it is.
func (g *liveGroup) backoff(now time.Time) time.Duration {
	return min(firstBackoff<<min(max(g.note.Failures, 0), 10), maxBackoff) - g.age(now)
}

// legacy is what a broken group's successor starts with.
func (g *liveGroup) legacy(now time.Time) groupNote {
	note := groupNote{Failures: g.note.Failures + 1, Reason: g.broken.Reason, Message: fmt.Sprintf("%.1000s", g.broken.Error())}
	if g.note.Formed && g.age(now) > 2*maxBackoff {
		note.Failures = 0
	}
	return note
}

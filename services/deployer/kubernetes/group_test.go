package kubernetes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/kube"
)

func TestGroupsTurnOverWithoutLosingOneThatAnswers(t *testing.T) {
	// A letter is a group: the goal's n, the serving s or a failed f, in capitals if it is ready.
	for _, c := range []struct {
		have    string
		wanted  int
		replace bool
		keep    string
		add     int
	}{
		{have: "", wanted: 3, add: 3},
		{have: "SS", wanted: 2, keep: "SS", add: 1},
		{have: "SSn", wanted: 2, keep: "nSS"},
		{have: "SSN", wanted: 2, keep: "NS", add: 1},
		{have: "sSN", wanted: 2, keep: "NS", add: 1},
		{have: "SNN", wanted: 2, keep: "NN"},
		{have: "SSS", wanted: 1, keep: "SSS", add: 1},
		{have: "SSSSSSSS", wanted: 8, keep: "SSSSSSSS", add: 2},
		{have: "SfF", wanted: 2, keep: "SF", add: 1},
		{have: "nNN", wanted: 2, keep: "NN"},
		{have: "SN", wanted: 0},
		{have: "SS", wanted: 2, replace: true, add: 2},
	} {
		var groups []*liveGroup
		for letter := range strings.SplitSeq(c.have, "") {
			template := strings.ToLower(letter)
			groups = append(groups, &liveGroup{name: letter, workload: &kube.Object{}, note: groupNote{Template: template}, ready: letter != template})
		}
		current, former, add := turnover{wanted: c.wanted, template: "n", serving: "s", replace: c.replace}.step(groups)
		kept := ""
		for _, g := range slices.Concat(current, former) {
			kept += g.name
		}
		if kept != c.keep || add != c.add {
			t.Errorf("%+v keeps %q and adds %d", c, kept, add)
		}
	}
}

func TestAGroupIsBrokenByAnyOfItsPods(t *testing.T) {
	now := time.Now()
	replaced := func(g *liveGroup) { g.pods[1].UID = "another" }
	restarted := func(g *liveGroup) { g.pods[1].Status.ContainerStatuses[0].RestartCount++ }
	unready := func(since time.Duration) func(*liveGroup) {
		return func(g *liveGroup) {
			g.pods[1].Status.Conditions[0].Status, g.pods[1].Status.Conditions[0].LastTransitionTime = corev1.ConditionFalse, metav1.NewTime(now.Add(-since))
		}
	}
	for name, c := range map[string]struct {
		by     schema.GroupVersionResource
		change func(*liveGroup)
		ready  bool
		broken fault.Reason
	}{
		"nothing":             {cluster.StatefulSets, func(*liveGroup) {}, true, ""},
		"gone":                {cluster.StatefulSets, func(g *liveGroup) { g.pods = g.pods[:1] }, false, fault.ReplicasNotReady},
		"evicted":             {cluster.PodCliqueSets, func(g *liveGroup) { g.pods[1].Status.Phase = corev1.PodFailed }, false, fault.ReplicasNotReady},
		"made anew":           {cluster.StatefulSets, replaced, false, fault.ReplicasNotReady},
		"restarted":           {cluster.StatefulSets, restarted, false, fault.CrashLoop},
		"briefly unready":     {cluster.StatefulSets, unready(time.Second), false, ""},
		"long unready":        {cluster.LeaderWorkerSets, unready(time.Hour), false, fault.ReplicasNotReady},
		"mended":              {cluster.LeaderWorkerSets, replaced, true, ""},
		"about to be mended":  {cluster.LeaderWorkerSets, restarted, false, ""},
		"cannot start at all": {cluster.LeaderWorkerSets, func(g *liveGroup) { restarted(g); g.note.Formed = false }, false, fault.CrashLoop},
		"made anew before any deployer looked": {cluster.StatefulSets, func(g *liveGroup) {
			g.note, g.pods[1].CreationTimestamp = groupNote{Size: 2}, metav1.NewTime(now.Add(time.Minute))
		}, false, fault.ReplicasNotReady},
	} {
		g := &liveGroup{workload: &kube.Object{Resource: c.by}, note: groupNote{Size: 2}}
		for i := range 2 {
			g.pods = append(g.pods, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: types.UID(strconv.Itoa(i))}, Status: corev1.PodStatus{
				Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
				ContainerStatuses: []corev1.ContainerStatus{{
					Name: cluster.ServerContainer, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now)}},
				}},
			}})
		}
		g.examine(time.Minute, now)
		c.change(g)
		g.ready = false
		g.examine(time.Minute, now)
		var reason fault.Reason
		if g.broken != nil {
			reason = g.broken.Reason
		}
		if g.ready != c.ready || reason != c.broken {
			t.Errorf("%s: ready is %t, and broken %v", name, g.ready, g.broken)
		}
	}
}

func TestOnlyALeaderIsSentRequestsThoughGroveRelabelsIt(t *testing.T) {
	rev := sample()
	rev.Ref.Name, rev.Document.Spec.Nodes = strings.Repeat("long", 15), 3
	rev.Defaults.Groups = &revision.Groups{Workload: config.WorkloadGrove, TerminationDelay: time.Minute}
	m := must(render(rev, revision.Order{}))
	g := m.group(1234)
	set := must(cluster.Decode[custom[podCliqueSetSpec]](must(g.objects())[0]))
	for rank, c := range set.Spec.Template.Cliques {
		c.Labels["app.kubernetes.io/managed-by"] = "grove-operator"
		server := c.Spec.PodSpec.Containers[0]
		reached := labels.SelectorFromSet(m.services(podset.Stable)[0].Spec.Selector).Matches(labels.Set(c.Labels))
		if reached != (rank == 0) || (server.ReadinessProbe != nil) != reached || len(set.Name+c.Name) > 45 {
			t.Errorf("%s of %s: reached is %t, with the probe %v", c.Name, set.Name, reached, server.ReadinessProbe)
		}
		leader := corev1.EnvVar{Name: "LEADER_ADDRESS", Value: fmt.Sprintf("%s-0-n0-0.%[1]s-0.team-a.svc", set.Name)}
		if !slices.Contains(server.Env, rankOf(rank)) || !slices.Contains(server.Env, leader) {
			t.Errorf("%s has %v", c.Name, server.Env)
		}
	}
}

package local

import (
	"slices"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

func replicaCount(rev *revision.Revision, running revision.Running) int {
	if rev == nil || running.Stopped {
		return 0
	}
	replicas, _ := running.Replicas(rev)
	return int(replicas)
}

func (s *service) sync(goal target.Goal) target.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.wakeRequests()
	key, servingKey := keyOf(goal.Revision, goal.Running), keyOf(goal.Serving, goal.Running)
	size := replicaCount(goal.Revision, goal.Running)
	// Revisions that differ only in what this target ignores have the same replicas, and nothing to share out.
	beside := goal.Serving != nil && key != servingKey
	held := beside && goal.Held()
	if held {
		size = (size*goal.Canary + 99) / 100
	}
	if s.exclusive = s.mustReplace(goal, servingKey); s.exclusive {
		s.keepOnly(s.groups[key])
	}
	wanted := s.ensure(goal.Revision, key, size)
	if goal.Order != s.order {
		s.order = goal.Order
		if wanted != nil {
			for _, r := range wanted.replicas {
				r.forgive()
			}
		}
	}

	var serving *group
	switch {
	case !held && (s.exclusive || wanted.ready()):
		s.live = wanted
	case !held && s.live == wanted:
		// Requests have moved to it already, and stay.
	case beside:
		serving = s.ensure(goal.Serving, servingKey, replicaCount(goal.Serving, goal.Running))
		s.fallBackTo(serving)
	case goal.Serving != nil:
		s.fallBackTo(wanted)
	}
	s.shareWith(wanted, goal)
	s.keepOnly(wanted, serving, s.live, s.canary)

	report := s.report(wanted, !beside && goal.Serving != nil || held && s.canary != nil)
	s.poll(goal.Roster, &report)
	if held && report.Ready && size > 0 {
		// The serving revision may be ailing, and is only waited for while it is being scaled or restarted.
		report.Recheck = serving.loading()
		report.Ready = s.live == serving && report.Recheck == 0
	}
	return report
}

// mustReplace reports whether no two groups may run at once: under the strategy
// Replace, and while the serving revision comes back from such a rollout.
func (s *service) mustReplace(goal target.Goal, servingKey groupKey) bool {
	replaces := func(rev *revision.Revision) bool {
		return rev != nil && rev.Spec().Rollout.Strategy == spec.StrategyReplace
	}
	restoring := goal.Serving != nil && goal.Revision != nil && goal.Serving.Number == goal.Revision.Number
	return replaces(goal.Revision) || restoring && s.live != nil && !s.live.runs(servingKey) && replaces(s.live.revision)
}

// fallBackTo sends requests to the serving revision. A revision that became
// ready just as it was superseded keeps them until the serving one is back.
func (s *service) fallBackTo(serving *group) {
	if serving.ready() || len(s.live.available()) == 0 {
		s.live = serving
	}
}

// shareWith gives a canary its share once it is ready. It keeps that while it grows or is restarted.
func (s *service) shareWith(wanted *group, goal target.Goal) {
	switch {
	case wanted == nil || wanted == s.live:
		s.canary = nil
	case goal.Canary > 0 && (wanted.ready() || goal.Promoted && s.canary == nil):
		s.canary, s.percent = wanted, goal.Canary
	case !s.canary.runs(wanted.key):
		s.canary = nil
	}
}

// report describes the goal's group. It is established if its revision has had requests, and is now at most scaled or restarted.
func (s *service) report(wanted *group, established bool) target.Report {
	report := target.Report{
		Ready:     wanted.ready(),
		Available: len(wanted.available()), Wanted: wanted.size(),
		URL: s.url, Address: s.url,
	}
	if wanted.size() == 0 {
		report.Ready = len(s.leaving) == 0
		return report
	}
	// A replica that is loading beside those that answer is no trouble yet.
	growing := established && report.Available > 0
	for _, r := range wanted.replicas {
		if left := r.loading(); growing && left > 0 {
			report.Recheck = left
		} else if !r.ready && (report.Problem == nil || r.problem.Kind == fault.KindPermanent) {
			report.Problem, report.Log = r.problem, slices.Clone(r.tail)
		}
	}
	for _, g := range []*group{s.live, s.canary} {
		if established && g.runs(wanted.key) {
			// Those from before a restart answer until it is over.
			report.Available = min(max(report.Available, len(g.available())), report.Wanted)
		}
	}
	return report
}

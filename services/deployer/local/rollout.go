package local

import (
	"slices"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

// group is the replicas of revisions that have the same fingerprint. Nil is a group with none.
type group struct {
	revision *revision.Revision
	replicas []*replica
}

// available returns the replicas that answer.
func (g *group) available() []*replica {
	if g == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(g.replicas), func(r *replica) bool { return !r.ready })
}

func (g *group) size() int {
	if g == nil {
		return 0
	}
	return len(g.replicas)
}

func (g *group) ready() bool { return len(g.available()) == g.size() }

func replicaCount(rev *revision.Revision) int {
	if rev == nil {
		return 0
	}
	return int(*rev.Spec().Replicas)
}

func (s *service) sync(goal target.Goal) target.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := s.ensure(goal.Revision)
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
	case wanted.ready():
		s.live = wanted
	case s.live == wanted:
		// Requests have moved to it already, and stay.
	case goal.Serving == nil:
	case fingerprint(goal.Serving) == fingerprint(goal.Revision):
		s.fallBackTo(wanted)
	default:
		serving = s.ensure(goal.Serving)
		s.fallBackTo(serving)
	}
	for key, g := range s.groups {
		if g != wanted && g != serving && g != s.live {
			s.resize(g, 0)
			delete(s.groups, key)
		}
	}
	s.wakeRequests()
	return s.report(wanted)
}

// fallBackTo sends requests to the serving revision. A revision that became
// ready just as it was superseded keeps them until the serving one is back.
func (s *service) fallBackTo(serving *group) {
	if serving.ready() || len(s.live.available()) == 0 {
		s.live = serving
	}
}

// ensure returns the group that runs rev, with as many replicas as rev asks for.
func (s *service) ensure(rev *revision.Revision) *group {
	if rev == nil {
		return nil
	}
	key := fingerprint(rev)
	g := s.groups[key]
	if g == nil {
		g = &group{}
		s.groups[key] = g
	}
	g.revision = rev
	s.resize(g, replicaCount(rev))
	return g
}

func (s *service) resize(g *group, size int) {
	for len(g.replicas) > size {
		i := slices.IndexFunc(g.replicas, func(r *replica) bool { return !r.ready })
		if i < 0 {
			i = len(g.replicas) - 1
		}
		g.replicas[i].retire()
		g.replicas = slices.Delete(g.replicas, i, i+1)
	}
	for number := 1; len(g.replicas) < size; number++ {
		if !slices.ContainsFunc(g.replicas, func(r *replica) bool { return r.number == number }) {
			g.replicas = append(g.replicas, s.startReplica(g, number))
		}
	}
}

func (s *service) report(wanted *group) target.Report {
	report := target.Report{
		Ready:     wanted.ready(),
		Available: len(wanted.available()), Wanted: wanted.size(),
		URL: s.url, Address: s.url,
	}
	if wanted.size() == 0 {
		report.Ready = s.alive == 0
		return report
	}
	for _, r := range wanted.replicas {
		if !r.ready && (report.Problem == nil || r.problem.Kind == fault.KindPermanent) {
			report.Problem, report.Log = r.problem, slices.Clone(r.tail)
		}
	}
	return report
}

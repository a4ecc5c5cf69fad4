package promises

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/pkg/events"
)

func finishedStagesStayFinished(x *index, breach report) {
	for _, s := range x.sortedServices() {
		for i, rev := range s.revisions {
			for _, stage := range events.Stages() {
				if first := rev.first(stage); first != nil && first.value.Stages[stage] != rev.last().Stages[stage] {
					breach("stage %s of %s changed after it had succeeded", stage, rev)
				}
			}
			if rev.reruns > 0 {
				breach("%s got a task for a stage that had succeeded", rev)
			}
			if made := rev.states[0]; i > 0 && made.value.Planned() && s.plannedBefore(made.commit) == s.revisions[i-1].number &&
				s.revisions[i-1].last().Digest() == made.value.Digest() {
				breach("%s equals the one before it", rev)
			}
		}
	}
}

// plannedBefore is the service's planned revision just before a commit.
func (s *service) plannedBefore(commit int64) (number int) {
	for _, at := range s.states {
		if at.commit < commit {
			number = at.value.Planned
		}
	}
	return number
}

// nothingHappensTwice lets an event be published again, but not be made again.
func nothingHappensTwice(x *index, breach report) {
	seen := map[string]bool{}
	once := func(what string) {
		if seen[what] {
			breach("there is more than one %s", what)
		}
		seen[what] = true
	}
	for _, e := range x.own {
		switch {
		case e.name == events.ImageBuilt, e.name == events.ModelsSeeded:
			once(fmt.Sprintf("%s for revision %d of %s", e.name, e.Data.Revision, e.ref))
		case e.name == events.RequestPlanned:
			once(fmt.Sprintf("%s for %s", e.name, e.RequestID))
		case e.name.IsOutcome():
			// Build and seed each say so if they fail.
			if r := x.requests[e.RequestID]; r != nil && r.outcome() != e.name {
				breach("%s ended in %s, and also in %s", r.ID, r.outcome(), e.name)
			}
			once(fmt.Sprintf("%s %s for %s", e.Data.Stage, e.name, e.RequestID))
		}
	}
	for _, s := range x.sortedServices() {
		for _, rev := range s.revisions {
			once("revision for " + rev.by.ID)
		}
	}
}

func weightsComeOnce(x *index, breach report) {
	type kept struct{ namespace, digest string }
	since := map[kept]time.Time{}
	for _, s := range x.services {
		for _, rev := range s.revisions {
			key := kept{s.ref.Namespace, rev.seeded()}
			if first := rev.first(events.StageSeed); first != nil && (since[key].IsZero() || first.seen.Before(since[key])) {
				since[key] = first.seen
			}
		}
	}
	for _, d := range x.Downloads {
		done := since[kept{d.Namespace, d.Digest}]
		if !done.IsZero() && done.Before(d.Began) && !x.straggling(done, d.Began, func(a *attempt) bool {
			rev := x.service(events.ModelService(a.Namespace, a.Name)).revision(a.Revision)
			return strings.HasPrefix(a.claim, "claims/seed/") && a.Namespace == d.Namespace && rev != nil && slices.Contains(rev.weights, d.Digest)
		}) {
			breach("the weights %s were fetched for %s again, %s after they were seeded", d.Digest, d.Namespace, d.Began.Sub(done))
		}
	}
}

func blobsGoOnce(x *index, breach report) {
	type held struct {
		ref    events.Ref
		digest string
	}
	since := map[held]time.Time{}
	for _, u := range x.Uploads {
		done, again := since[held{u.Ref, u.Digest}]
		if !again {
			since[held{u.Ref, u.Digest}] = u.Ended
		} else if done.Before(u.Began) && !x.straggling(done, u.Began, func(a *attempt) bool { return a.Namespace == u.Ref.Namespace && a.Name == u.Ref.Name }) {
			breach("the blob %s was pushed for %s again, %s after the registry had it", u.Digest, u.Ref, u.Began.Sub(done))
		}
	}
}

// podsStartForAGoal finds a pod that was restarted for nothing, as by a deployer that took its service over.
func podsStartForAGoal(x *index, breach report) {
	if !x.OnCluster {
		return
	}
	starts := map[Self]int{}
	for _, r := range x.Replicas {
		ref, _ := events.ParseRef(r.Service)
		s, goals, goal := x.service(ref), 0, 0
		for _, at := range s.states {
			if rev := s.revision(at.value.Goal); at.value.Goal != goal && rev != nil && rev.runs(r.Self) {
				goals++
			}
			goal = at.value.Goal
		}
		if starts[r.Self]++; goals > 0 && starts[r.Self] == goals+1 {
			breach("%+v was the goal %d times, and was started more often", r.Self, goals)
		}
	}
}

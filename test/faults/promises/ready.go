package promises

import (
	"slices"
	"time"

	"github.com/slipway-ml/slipway/pkg/events"
)

// readyRevisionsAnswered wants, for each service-ready, a server of that very revision
// that was ready before the event was made, and had not ended when the request was sent.
func readyRevisionsAnswered(x *index, breach report) {
	for _, e := range x.own {
		if e.name != events.ServiceReady {
			continue
		}
		rev, r := x.service(e.ref).revision(e.Data.Revision), x.requests[e.RequestID]
		switch {
		case rev == nil || r == nil:
			breach("%s names the revision %d of %s and the request %q, one of which there never was", e.name, e.Data.Revision, e.ref, e.RequestID)
		case rev.wants.Flaw != Sound:
			breach("%s is %s, and was called Ready", rev, rev.wants.Flaw)
		case !x.ran(rev, r.Sent, e.Time):
			breach("%s was called Ready for %s, and no server of it was ready between the request and then", rev, r.ID)
		}
	}
	for _, s := range x.sortedServices() {
		for _, rev := range s.revisions {
			if at := rev.last().ReadyAt; !at.IsZero() && !x.ran(rev, rev.by.Sent, at) {
				breach("the record says that %s was Ready, and no server of it was", rev)
			}
		}
	}
}

func (x *index) ran(rev *life, from, to time.Time) bool {
	return slices.ContainsFunc(x.Replicas, func(r Replica) bool {
		return rev.runs(r.Self) && r.Up.Before(to) && (r.Down.IsZero() || r.Down.After(from))
	})
}

// readyIsWhatWasAsked matters for a request that made no revision of its own.
func readyIsWhatWasAsked(x *index, breach report) {
	for _, s := range x.sortedServices() {
		for _, r := range s.requests {
			if r.outcome() != events.ServiceReady {
				continue
			}
			if rev := s.revision(r.record.Outcome.Revision); rev == nil || r.Wants.Over(rev.wants) != rev.wants {
				breach("%s asked for %+v, and was told that revision %d is Ready", r.ID, r.Wants, r.record.Outcome.Revision)
			}
		}
	}
}

func pinsHold(x *index, breach report) {
	for _, s := range x.sortedServices() {
		for _, rev := range s.revisions {
			planned := rev.first(events.StagePlan)
			if planned == nil {
				continue
			}
			digest := planned.value.Digest()
			if rev.last().Digest() != digest {
				breach("the spec or the pins of %s changed after it was planned", rev)
			}
			if rev.by.Name == events.RequestRolledBack && (rev.basis == nil || rev.basis.last().Digest() != digest) {
				breach("%s is a rollback, and differs from revision %d", rev, planned.value.RollbackOf)
			}
			if seeded := rev.seeded(); seeded != "" && !slices.Contains(rev.weights, seeded) {
				breach("%s was seeded with %s, which its origin did not hold when it was pinned", rev, seeded)
			}
		}
	}
}

func replicasRunARevision(x *index, breach report) {
	for _, r := range x.Replicas {
		ref, _ := events.ParseRef(r.Service)
		if !slices.ContainsFunc(x.service(ref).revisions, func(rev *life) bool { return rev.runs(r.Self) }) {
			breach("a server ran %+v, which is no revision", r.Self)
		}
	}
}

package promises

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
)

// life is a revision as each commit left it, beside what its request asked for.
type life struct {
	ref    events.Ref
	number int
	states []dated[revision.Revision]
	// by is the request that made it.
	by *request
	// wants is worked out from the requests, never from the record's document.
	wants Wants
	// basis is the revision whose pins a patch or a rollback keeps.
	basis *life
	// weights lists the digests that the origin held while it could have been pinned.
	weights []string
	// reruns counts the tasks that were made for a stage after that had succeeded.
	reruns int
}

func (l *life) String() string { return fmt.Sprintf("revision %d of %s", l.number, l.ref) }

func (l *life) last() *revision.Revision { return &l.states[len(l.states)-1].value }

// first is its first state in which a stage had succeeded, or nil.
func (l *life) first(stage events.Stage) *dated[revision.Revision] {
	for i := range l.states {
		if l.states[i].value.Succeeded(stage) {
			return &l.states[i]
		}
	}
	return nil
}

// seeded is the digest of its weights in the record, if there is one.
func (l *life) seeded() string {
	if models := l.last().Models; len(models) > 0 {
		return models[0].Digest
	}
	return ""
}

// runs reports whether a server is one of this revision.
func (l *life) runs(self Self) bool {
	return self.Service == l.ref.String() && self.Code == l.wants.Code && self.Mark == l.wants.Mark &&
		slices.Contains(l.weights, self.Weights) && self.Weights == cmp.Or(l.seeded(), self.Weights)
}

func (x *index) applyRevision(c Commit, key string, rev revision.Revision) error {
	s := x.service(rev.Ref)
	if x.keys[key] == nil {
		l := &life{ref: rev.Ref, number: rev.Number, by: x.requests[rev.Cause.ID]}
		if l.by == nil {
			return fmt.Errorf("nobody sent the request %s", rev.Cause.ID)
		}
		switch l.by.Name {
		case events.RequestPatched:
			l.basis = s.revision(s.last().Planned)
		case events.RequestRolledBack:
			l.basis = s.revision(rev.RollbackOf)
		}
		l.wants = l.by.Wants
		if l.basis != nil {
			l.wants = l.wants.Over(l.basis.wants)
		}
		s.revisions = append(s.revisions, l)
	}
	l := s.revision(rev.Number)
	if rev.Planned() && l.first(events.StagePlan) == nil {
		if l.basis != nil && l.by.Wants.WeightsURL == "" {
			l.weights = l.basis.weights
		} else {
			l.weights = x.held(l.wants.WeightsURL, l.by.Sent, c.Seen)
		}
	}
	l.states = append(l.states, dated[revision.Revision]{rev, c.Revision, c.Seen})
	return nil
}

// Over fills what w leaves out from base.
func (w Wants) Over(base Wants) Wants {
	return Wants{Code: cmp.Or(w.Code, base.Code), WeightsURL: cmp.Or(w.WeightsURL, base.WeightsURL), Mark: cmp.Or(w.Mark, base.Mark), Flaw: cmp.Or(w.Flaw, base.Flaw)}
}

// held lists what the origin had at a URL at any moment between two times.
func (x *index) held(url string, from, to time.Time) (digests []string) {
	for _, v := range x.Versions {
		switch {
		case v.URL != url || v.From.After(to):
		case v.From.Before(from):
			digests = []string{v.Digest}
		default:
			digests = append(digests, v.Digest)
		}
	}
	return digests
}

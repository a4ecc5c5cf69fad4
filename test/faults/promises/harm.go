package promises

import (
	"slices"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// servicesStayUp wants another server to be ready whenever one of a serving service ends, unless the service is being deleted.
func servicesStayUp(x *index, breach report) {
	if !x.OnCluster {
		return
	}
	for _, r := range x.Replicas {
		ref, _ := events.ParseRef(r.Service)
		if r.Down.IsZero() || !x.service(ref).mustServe(r.Down) {
			continue
		}
		if !slices.ContainsFunc(x.Replicas, func(other Replica) bool {
			return other.Service == r.Service && other.Up.Before(r.Down) && (other.Down.IsZero() || other.Down.After(r.Down))
		}) {
			breach("at %s, %s was left with no server", r.Down.Format("15:04:05.000"), ref)
		}
	}
}

// mustServe reports whether the service was known to serve at a time, and was not about to be deleted.
func (s *service) mustServe(at time.Time) bool {
	var known state.Service
	for _, next := range s.states {
		if next.seen.Before(at) {
			known = next.value
		}
	}
	return known.Life == state.Present && known.Serving > 0 && !slices.ContainsFunc(s.requests, func(r *request) bool {
		return r.Name == events.RequestDeleted && r.Sent.Before(at) && known.Place.Before(r.place)
	})
}

func servingRevisionsRunAtTheEnd(x *index, breach report) {
	answers := map[events.Ref]Self{}
	for _, a := range x.Answers {
		answers[a.Ref] = a.Self
	}
	for _, s := range x.sortedServices() {
		var running []Self
		for _, r := range x.Replicas {
			if r.Service == s.ref.String() && r.Down.IsZero() {
				running = append(running, r.Self)
			}
		}
		switch rev := s.revision(s.last().Serving); {
		case rev == nil && len(running) == 0:
		case rev == nil || len(running) != 1 || !rev.runs(running[0]):
			breach("revision %d of %s should serve, and these run: %+v", s.last().Serving, s.ref, running)
		case !rev.runs(answers[s.ref]):
			breach("%s should serve, and the last answer is %+v", rev, answers[s.ref])
		}
	}
}

// failuresHaveCauses lets a sound revision fail only for what a fault, or a change at its origin, did while the stage ran.
func failuresHaveCauses(x *index, breach report) {
	for _, s := range x.sortedServices() {
		for _, r := range s.requests {
			if whole := r.Name == events.RequestCreated || r.Name == events.RequestDeleted; whole && r.Wants.Flaw == Sound && r.outcome() == events.RequestRejected {
				breach("%s is sound, and was rejected: %s", r.ID, r.record.Outcome.Message)
			}
		}
		for _, rev := range s.revisions {
			told := map[api.Stage]bool{}
			for _, at := range rev.states {
				for _, name := range at.value.FailedStages() {
					if stage := at.value.Stages[name]; !told[stage] && rev.wants.Flaw == Sound && !x.caused(rev, stage) {
						told[stage] = true
						breach("stage %s of %s failed: %s: %s", name, rev, stage.Reason, stage.Message)
					}
				}
			}
		}
	}
}

func (x *index) caused(rev *life, stage api.Stage) bool {
	moved := len(x.held(rev.wants.WeightsURL, time.Time{}, stage.FinishedAt)) > 1
	if moved && (stage.Reason == fault.SourceChanged || stage.Reason == fault.ChecksumMismatch) {
		return true
	}
	return slices.ContainsFunc(x.Faults, func(f Fault) bool {
		return slices.Contains(f.Causes, stage.Reason) && f.From.Before(stage.FinishedAt) && f.To.After(stage.StartedAt)
	})
}

func nothingPanics(x *index, breach report) {
	for _, line := range x.Logs {
		if strings.Contains(line.Text, "panic: ") || strings.HasPrefix(line.Text, "fatal error: ") {
			breach("process %d said: %.300s", line.PID, line.Text)
		}
	}
}

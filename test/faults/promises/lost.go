package promises

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

func requestsEnd(x *index, breach report) {
	for _, sent := range x.Requests {
		r := x.requests[sent.ID]
		switch outcome := r.outcome(); {
		case r.record == nil && r.Accepted.IsZero() && len(r.events) == 0:
		case r.record == nil:
			breach("%s was accepted, and is not in the record", r.ID)
		case outcome == "":
			breach("%s (%s of %s) has no outcome", r.ID, r.Name, r.Ref)
		case !slices.ContainsFunc(r.events, func(e event) bool { return e.name == outcome }):
			breach("%s ended in %s, which is not in the stream", r.ID, outcome)
		}
	}
}

func resultsAreAnnounced(x *index, breach report) {
	type news struct {
		ref      events.Ref
		name     events.Name
		revision int
	}
	announced := map[news]bool{}
	for _, e := range x.own {
		announced[news{e.ref, e.name, e.Data.Revision}] = true
	}
	names := map[events.Stage]events.Name{events.StagePlan: events.RequestPlanned, events.StageBuild: events.ImageBuilt, events.StageSeed: events.ModelsSeeded}
	for _, s := range x.sortedServices() {
		for _, rev := range s.revisions {
			for _, stage := range events.Stages() {
				if name := names[stage]; name != "" && rev.last().Succeeded(stage) && !announced[news{s.ref, name, rev.number}] {
					breach("stage %s of %s succeeded, and %s is not in the stream", stage, rev, name)
				}
			}
		}
	}
}

func nothingIsLeftOver(x *index, breach report) {
	for _, key := range slices.Sorted(maps.Keys(x.keys)) {
		if strings.HasPrefix(key, "tasks/") || strings.HasPrefix(key, "outbox/") {
			breach("%s is still in the record", key)
		}
	}
	for _, s := range x.sortedServices() {
		if svc := s.last(); svc.RollingOut() || svc.Life == state.Deleting || len(svc.Waiters) > 0 {
			breach("%s has not come to rest", s.ref)
		}
	}
}

// lastRequestPrevails goes by the order of the stream. A replay asks for nothing new.
func lastRequestPrevails(x *index, breach report) {
	for _, s := range x.sortedServices() {
		var last *request
		for _, r := range s.requests {
			if r.counted() && r.Name != events.RequestReplayed && (last == nil || last.place.Before(r.place)) {
				last = r
			}
		}
		if last == nil || last.outcome() == "" {
			continue
		}
		switch svc, rev := s.last(), s.revision(last.record.Revision); {
		case last.Name == events.RequestDeleted:
			if svc.Life != state.Absent {
				breach("the last request for %s deleted it, and it is %s", s.ref, svc.Life)
			}
		case rev == nil || svc.Life != state.Present || svc.Newest != rev.number:
			breach("the last request for %s is %s, with revision %d; the service is %s at revision %d", s.ref, last.ID, last.record.Revision, svc.Life, svc.Newest)
		case len(rev.last().FailedStages()) == 0 && svc.Serving != rev.number:
			breach("the last request for %s is %s, whose revision %d has not failed; revision %d serves", s.ref, last.ID, rev.number, svc.Serving)
		}
	}
}

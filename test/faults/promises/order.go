package promises

import (
	"slices"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

func placesFollowAcceptance(x *index, breach report) {
	for _, s := range x.sortedServices() {
		for _, earlier := range s.requests {
			for _, later := range s.requests {
				if earlier.counted() && later.counted() && !earlier.Accepted.IsZero() && earlier.Accepted.Before(later.Sent) && later.place.Before(earlier.place) {
					breach("%s was accepted before %s was sent, and is placed after it", earlier.ID, later.ID)
				}
			}
		}
	}
}

func revisionsFollowPlaces(x *index, breach report) {
	for _, s := range x.sortedServices() {
		for i, rev := range s.revisions {
			if i > 0 && (rev.number <= s.revisions[i-1].number || rev.by.place.Before(s.revisions[i-1].by.place)) {
				breach("%s, for %s, was made after revision %d, for %s", rev, rev.by.ID, s.revisions[i-1].number, s.revisions[i-1].by.ID)
			}
		}
	}
}

func onlyLaterRequestsSupersede(x *index, breach report) {
	for _, s := range x.sortedServices() {
		for _, r := range s.requests {
			// A replay takes no place in the order, so an earlier request that was slow to plan still supersedes it.
			if r.outcome() == events.RequestSuperseded && r.Name != events.RequestReplayed &&
				!slices.ContainsFunc(s.requests, func(other *request) bool { return other.counted() && r.place.Before(other.place) }) {
				breach("%s was superseded, and no later request took effect", r.ID)
			}
		}
	}
}

func goalsMoveForward(x *index, breach report) {
	for _, s := range x.sortedServices() {
		var was state.Service
		for _, at := range s.states {
			svc := at.value
			if svc.Order.Before(was.Order) || svc.Place.Before(was.Place) || svc.Newest < was.Newest ||
				svc.Life == state.Present && (svc.Serving < was.Serving || svc.Goal < svc.Serving) {
				breach("commit %d took the record of %s back", at.commit, s.ref)
			}
			was = svc
		}
	}
	borne := map[events.Ref]revision.Order{}
	for _, stamp := range x.Stamps {
		if stamp.Order.Before(borne[stamp.Ref]) {
			breach("the Deployment of %s was written for the goal %+v after %+v", stamp.Ref, stamp.Order, borne[stamp.Ref])
		}
		borne[stamp.Ref] = stamp.Order
	}
}

// answersMoveForward wants no answer from a revision once a later one is known to be Ready, or the service to be removed.
func answersMoveForward(x *index, breach report) {
	for _, a := range x.Answers {
		s, floor := x.service(a.Ref), 0
		// A deleted service's address may pass to another.
		if a.Self.Service != a.Ref.String() {
			continue
		}
		for _, at := range s.states {
			if !at.seen.Before(a.Asked) {
				break
			}
			if floor = max(floor, at.value.Serving); at.value.Life == state.Absent {
				floor = at.value.Newest + 1
			}
		}
		if !slices.ContainsFunc(s.revisions, func(rev *life) bool { return rev.number >= floor && rev.wants.Flaw == Sound && rev.runs(a.Self) }) {
			breach("at %s, %s answered with %+v, which is no sound revision from %d on", a.Asked.Format("15:04:05.000"), a.Ref, a.Self, floor)
		}
	}
}

package promises

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// index is a history, read into the life of each request, revision and service.
type index struct {
	*History
	requests map[string]*request
	services map[events.Ref]*service
	attempts []*attempt
	// unclaimed describes the results that were committed with no claim in the record.
	unclaimed []string
	// own holds Slipway's events, each once however often it was published.
	own []event
	// keys is the record as the commits so far have left it.
	keys map[string]json.RawMessage
}

type request struct {
	Request
	// record is the last one, and nil if the planner never recorded it.
	record *state.Request
	place  state.Place
	// events are those that name it.
	events []event
}

func (r *request) outcome() events.Name {
	if r.record == nil || r.record.Outcome == nil {
		return ""
	}
	return r.record.Outcome.Request.Outcome
}

// counted reports whether the request was recorded and not refused.
func (r *request) counted() bool { return r.record != nil && r.outcome() != events.RequestRejected }

type service struct {
	ref      events.Ref
	requests []*request
	states   []dated[state.Service]
	// revisions are in the order of their making. A number that was used twice is there twice.
	revisions []*life
}

func (s *service) last() state.Service {
	if len(s.states) == 0 {
		return state.Service{Life: state.Absent}
	}
	return s.states[len(s.states)-1].value
}

// revision is nil if none had the number.
func (s *service) revision(number int) *life {
	for _, rev := range slices.Backward(s.revisions) {
		if rev.number == number {
			return rev
		}
	}
	return nil
}

type dated[T any] struct {
	value  T
	commit int64
	seen   time.Time
}

type event struct {
	ID, Source, Type, RequestID string
	Time                        time.Time
	Data                        struct {
		Revision int
		Stage    events.Stage
	}
	ref  events.Ref
	name events.Name
}

func read(h *History) (*index, error) {
	x := &index{History: h, requests: map[string]*request{}, services: map[events.Ref]*service{}, keys: map[string]json.RawMessage{}}
	for _, sent := range h.Requests {
		r, s := &request{Request: sent}, x.service(sent.Ref)
		x.requests[sent.ID], s.requests = r, append(s.requests, r)
	}
	for _, c := range h.Commits {
		if err := x.apply(c); err != nil {
			return nil, fmt.Errorf("commit %d: %w", c.Revision, err)
		}
	}
	x.endAttempts()
	seen := map[string]bool{}
	for _, m := range h.Events {
		var e event
		// A request's data may be anything.
		if json.Unmarshal(m.Body, &e) != nil || !lifecycle.IsOwnSource(e.Source) || seen[e.ID] {
			continue
		}
		e.ref, e.name, _ = events.ParseSubject(m.Subject)
		seen[e.ID], x.own = true, append(x.own, e)
		if r := x.requests[e.RequestID]; r != nil {
			r.events = append(r.events, e)
		}
	}
	return x, nil
}

func (x *index) service(ref events.Ref) *service {
	if x.services[ref] == nil {
		x.services[ref] = &service{ref: ref}
	}
	return x.services[ref]
}

// sortedServices makes the order of violations the same each time.
func (x *index) sortedServices() []*service {
	return slices.SortedFunc(maps.Values(x.services), func(a, b *service) int { return strings.Compare(a.ref.String(), b.ref.String()) })
}

// apply reads a commit's keys in their sorted order, which puts revisions before their service.
func (x *index) apply(c Commit) error {
	for _, key := range slices.Sorted(maps.Keys(c.Writes)) {
		var err error
		switch kind, _, _ := strings.Cut(key, "/"); {
		case kind == "tasks":
			err = x.applyTask(c, key)
		case kind == "claims":
			err = x.applyClaim(c, key)
		case deleted(c, key):
		case kind == "requests":
			err = with(c.Writes[key], func(record state.Request) error { return x.applyRequest(record) })
		case kind == "revisions":
			err = with(c.Writes[key], func(rev revision.Revision) error { return x.applyRevision(c, key, rev) })
		case kind == "services":
			err = with(c.Writes[key], func(svc state.Service) error { x.applyService(c, svc); return nil })
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	for key, value := range c.Writes {
		if x.keys[key] = value; deleted(c, key) {
			delete(x.keys, key)
		}
	}
	return nil
}

func (x *index) applyRequest(record state.Request) error {
	r := x.requests[record.Cause.ID]
	if r == nil {
		return fmt.Errorf("nobody sent the request %s", record.Cause.ID)
	}
	r.record = &record
	return nil
}

func (x *index) applyService(c Commit, svc state.Service) {
	s := x.service(svc.Ref)
	if svc.Serving != s.last().Serving && x.keys["claims/owners/"+svc.Ref.String()] == nil {
		x.unclaimed = append(x.unclaimed, fmt.Sprintf("commit %d made revision %d of %s the serving one while no deployer owned it", c.Revision, svc.Serving, svc.Ref))
	}
	s.states = append(s.states, dated[state.Service]{svc, c.Revision, c.Seen})
}

func deleted(c Commit, key string) bool {
	value, written := c.Writes[key]
	return written && (value == nil || string(value) == "null")
}

// with calls use on a stored record.
func with[T any](stored json.RawMessage, use func(T) error) error {
	var envelope struct{ Record T }
	if err := json.Unmarshal(stored, &envelope); err != nil {
		return err
	}
	return use(envelope.Record)
}

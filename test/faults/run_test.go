//go:build e2e && linux

package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/faults/promises"
)

const (
	// patience is how long a site may make no headway before the checker is asked what is stuck.
	patience = 3 * time.Minute
	// mostServices is as many as a small node starts pods for at a tolerable pace.
	mostServices = 24
)

func TestFaultsOnThisHost(t *testing.T) {
	t.Parallel()
	holds(t, run(t, "", newOnHost, *requestsFlag, *faultsFlag))
}

func holds(t *testing.T, violations []promises.Violation) {
	t.Helper()
	for _, v := range violations[:min(len(violations), 50)] {
		t.Error(v)
	}
	if len(violations) > 0 {
		t.Errorf("%d violations in all", len(violations))
	}
}

// run sends requests while faults come, lets the site recover, and judges the history.
func run(t *testing.T, binary string, newTarget func(*site) target, requests, faults int) []promises.Violation {
	s := newSite(t, layout{size: 3, mounts: true, binary: binary}, newTarget)
	sc := newScript(s, *seedFlag, 3, min(requests/8, mostServices))
	for _, name := range slices.Concat(events.Stages(), events.Stages()) {
		s.addWorker(name, s.direct, s.direct)
	}
	s.awaitStarted()
	asking, stopAsking := context.WithCancel(t.Context())
	defer stopAsking()
	for _, tenant := range sc.tenants {
		go s.keepAsking(asking, tenant.ref)
	}
	if s.storm(sc, requests, max(faults, len(s.mischiefs()))) && s.rest() {
		s.replayFailures(sc)
		s.rollBackOffline(sc)
	}
	stopAsking()
	return s.judge(sc)
}

// awaitStarted returns once every process says that it serves.
func (s *site) awaitStarted() {
	testkit.Eventually(s.t, "every stage to start", func() error {
		var stages []struct{ Processes []json.RawMessage }
		text, err := s.client.call(s.t.Context(), http.MethodGet, "/v1/stages", nil, http.StatusOK)
		if err == nil {
			err = json.Unmarshal(text, &stages)
		}
		for i, name := range events.Stages() {
			if err == nil && len(stages[i].Processes) != len(s.workers[name]) {
				err = fmt.Errorf("%d processes of %s answer", len(stages[i].Processes), name)
			}
		}
		return err
	})
}

// until reports whether a condition came to hold in time.
func (s *site) until(holds func() bool) bool {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	for !holds() {
		if !stage.Sleep(ctx, 20*time.Millisecond) {
			return false
		}
	}
	return true
}

// storm spreads the requests over the faults. It holds back while there are as many open as services,
// so that revisions become Ready and are not all superseded. It reports whether all were sent.
func (s *site) storm(sc *script, requests, faults int) bool {
	storming, calm := context.WithCancel(s.t.Context())
	sending, giveUp := context.WithCancel(s.t.Context())
	defer giveUp()
	tm := &troublemaker{site: s}
	var trouble, senders sync.WaitGroup
	trouble.Go(func() { tm.run(storming, *seedFlag) })
	sent := 0
	for ; sent < requests && s.until(func() bool {
		return int(tm.begun.Load()) >= sent*faults/requests && s.record.unended(s.client.sent()) < len(sc.tenants)
	}); sent++ {
		// A fault is due a little ahead, so that one which waits for a busy worker has requests coming.
		tm.due.Store(int64(sent*faults/requests + faultsAtOnce))
		senders.Go(s.client.send(sending, sc.next()))
		if sent%100 == 99 {
			s.t.Logf("%s: %d requests, %d faults", time.Now().Format(time.TimeOnly), sent+1, tm.begun.Load())
		}
		stage.Sleep(storming, time.Duration(sc.random.Int64N(int64(300*time.Millisecond))))
	}
	calm()
	trouble.Wait()
	defer time.AfterFunc(patience, giveUp).Stop()
	senders.Wait()
	if sent < requests {
		s.t.Errorf("after %d requests, none ended for %s", sent, patience)
	}
	return sent == requests
}

// rest reports whether all work has ended in time. If not, the checker says which has not.
func (s *site) rest() bool {
	return s.until(func() bool { return s.record.unended(s.client.sent()) == 0 && !s.record.busy() })
}

// look asks the API about a service.
func look[T any](s *site, ref events.Ref, what string) (value T) {
	testkit.Eventually(s.t, "the API to answer", func() error {
		text, err := s.client.call(s.t.Context(), http.MethodGet, fmt.Sprintf("/v1/namespaces/%s/services/%s/%s%s", ref.Namespace, ref.Kind, ref.Name, what), nil, http.StatusOK)
		if err != nil {
			return err
		}
		return json.Unmarshal(text, &value)
	})
	return value
}

// each sends a request for every service that exists and that draw has one for, and waits for all to end.
func (s *site) each(sc *script, draw func(*tenant) (request, bool)) {
	for _, t := range sc.tenants {
		if s.record.service(t.ref).Life != state.Present {
			continue
		}
		sc.drawn++
		if r, ok := draw(t); ok {
			s.client.send(s.t.Context(), r)()
		}
	}
	s.rest()
}

// replayFailures does as an operator would once the faults are mended. No fault then excuses a failure.
func (s *site) replayFailures(sc *script) {
	s.each(sc, func(t *tenant) (request, bool) {
		return sc.command(t, events.RequestReplayed), look[api.Status](s, t.ref, "").Phase == api.PhaseFailed
	})
}

// rollBackOffline takes each service whose weights Slipway keeps to the oldest of its last three Ready revisions, with the origin down.
func (s *site) rollBackOffline(sc *script) {
	defer s.origin.set(dropping)()
	s.each(sc, func(t *tenant) (request, bool) {
		var ready []int
		for _, status := range look[[]api.Status](s, t.ref, "/history") {
			if !status.ReadyAt.IsZero() {
				ready = append(ready, status.Revision)
			}
		}
		if slices.Sort(ready); len(ready) == 0 || t.delivery == spec.DeliveryInit {
			return request{}, false
		}
		return sc.request(t, events.RequestRolledBack, promises.Wants{}, events.RollbackOptions{To: ready[max(len(ready)-3, 0)]}), true
	})
}

// judge takes a last look at everything, and checks the history.
func (s *site) judge(sc *script) []promises.Violation {
	// What has been replaced or taken down may take a moment to end. If it does not, the checker names it.
	s.until(func() bool {
		return s.record.busy() || !slices.ContainsFunc(sc.tenants, func(t *tenant) bool { return !s.runsAsRecorded(t.ref) })
	})
	for _, t := range sc.tenants {
		if s.record.service(t.ref).Life == state.Present {
			look[json.RawMessage](s, t.ref, "/history")
		}
	}
	s.target.collect()
	stream := s.client.readStream()
	var violations []promises.Violation
	s.journal.write(func(h *promises.History) {
		h.Events = stream
		violations = must(promises.Check(h))
		s.t.Log(promises.Summary(h))
	})
	return violations
}

// runsAsRecorded reports whether a service that serves has one replica and answers, and any other has none.
func (s *site) runsAsRecorded(ref events.Ref) bool {
	replicas := 0
	s.journal.write(func(h *promises.History) {
		for _, r := range h.Replicas {
			if r.Service == ref.String() && r.Down.IsZero() {
				replicas++
			}
		}
	})
	if s.record.service(ref).Serving == 0 {
		return replicas == 0
	}
	return replicas == 1 && s.ask(ref).Service == ref.String()
}

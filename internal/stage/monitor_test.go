package stage

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/metrics"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
)

func (b *bench) queue(stage events.Stage) metrics.Queue {
	b.t.Helper()
	queue, err := b.measureQueue(b.t.Context(), stage)
	b.must(err)
	return *queue
}

func TestTheQueueHoldsOnlyWorkThatLacksAWorker(t *testing.T) {
	b := newBench(t)
	now := time.Now()
	waiting := func(reason fault.Reason) api.Stage { return api.Stage{State: api.StateWaiting, Reason: reason} }
	for name, c := range map[string]struct {
		task  state.Task
		depth int
		age   time.Duration
	}{
		"new":         {state.Task{Status: api.Stage{State: api.StatePending}}, 1, 5 * time.Hour},
		"claimed":     {state.Task{Status: api.Stage{State: api.StateRunning}}, 0, 0},
		"abandoned":   {state.Task{Status: api.Stage{State: api.StateRunning}}, 1, 0},
		"handed back": {state.Task{Status: waiting(fault.WorkerLost)}, 1, 0},
		"external":    {state.Task{Status: waiting(fault.WaitingForExternal)}, 0, 0},
		"backing off": {state.Task{Status: waiting(fault.SourceUnavailable), FailingSince: now, NotBefore: now.Add(time.Hour)}, 0, 0},
		"due again":   {state.Task{Status: waiting(fault.SourceUnavailable), FailingSince: now, NotBefore: now.Add(-time.Hour)}, 1, time.Hour},
	} {
		c.task.ID, c.task.CreatedAt = taskOf(iris), now.Add(-5*time.Hour)
		claim, err := b.Store.ClaimTask(t.Context(), c.task.ID, func(tx *state.Tx) error {
			tx.PutTask(&c.task)
			return nil
		})
		b.must(err)
		if name != "claimed" {
			claim.Release()
		}
		if got := b.queue(events.StageBuild); got.Depth != c.depth || got.Oldest.Round(time.Hour) != c.age {
			t.Errorf("%s: got %+v, want %d for %s", name, got, c.depth, c.age)
		}
		claim.Release()
	}
}

func TestThePlannersQueueCountsEachRequestOnceWhereverItIs(t *testing.T) {
	b := newBench(t)
	_, err := b.Bus.Consume(t.Context(), events.StagePlan, []string{bus.AllEvents})
	b.must(err)
	send := func(name events.Name, recorded bool) {
		place, err := b.Bus.Append(t.Context(), state.Message{Subject: iris.Subject(name)})
		b.must(err)
		if recorded {
			b.must(b.Commit(t.Context(), func(tx *state.Tx) error {
				tx.PutTask(&state.Task{ID: lifecycle.PlanTask(iris, fmt.Sprint(place.Sequence)), Place: place, CreatedAt: tx.Now, Status: api.Stage{State: api.StatePending}})
				return nil
			}))
		}
	}
	send(events.RequestCreated, false)
	send(events.RequestCreated, true)
	send(events.ServiceReady, false)
	if got := b.queue(events.StagePlan); got.Depth != 2 || got.Oldest <= 0 {
		t.Errorf("two requests and some news make %+v", got)
	}
	for range maxLookAhead {
		send(events.RequestScaled, false)
	}
	send(events.RequestDeleted, true)
	if got := b.queue(events.StagePlan); got.Depth != maxLookAhead+3 {
		t.Errorf("%d requests make %+v", maxLookAhead+3, got)
	}
}

func BenchmarkCensusOfTenThousand(b *testing.B) {
	store, err := state.Open(testkit.Etcd(b))
	if err != nil {
		b.Fatal(err)
	}
	defer store.Close()
	for batch := range slices.Chunk(make([]struct{}, 10_000), 50) {
		if _, err := store.Update(b.Context(), func(tx *state.Tx) error {
			for range batch {
				ref := events.ModelService("default", strings.ToLower("m"+rand.Text()))
				tx.PutService(&state.Service{Ref: ref, Life: state.Present, Newest: 1, Goal: 1, Serving: 1})
				tx.PutRevision(&revision.Revision{Ref: ref, Number: 1})
			}
			return nil
		}); err != nil {
			b.Fatal(err)
		}
	}
	var c census
	take := func() {
		if got, err := c.take(b.Context(), store); err != nil || !maps.Equal(got, metrics.Census{{Namespace: "default", Phase: api.PhaseReady}: 10_000}) {
			b.Fatal(got, err)
		}
	}
	began := time.Now()
	take()
	first := time.Since(began)
	for b.Loop() {
		take()
	}
	b.ReportMetric(first.Seconds(), "s/first")
}

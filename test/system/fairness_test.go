package system

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// flood publishes requests of the namespace "flood", each for weights of its own. They ask for no replicas.
func (y *yard) flood(origin *rig.Origin, round, size int) {
	y.t.Helper()
	doc := rig.Decode[spec.ModelService](y.t, y.Exits(0, "upload", "-n", "flood", "-f", filepath.Join(rig.Example(y.t), "service.yaml"), "-o", "json").Stdout)
	doc.Spec.Replicas = new(int32(0))
	bus := y.bus()
	defer bus.conn.Close()
	for i := range size {
		doc.Metadata.Name = fmt.Sprintf("r%d-s%d", round, i)
		doc.Spec.Models = []spec.Model{{Name: "weights", URI: origin.Put(weightsPath(doc.Metadata.Name), []byte(doc.Metadata.Name))}}
		bus.publish(&nats.Msg{Subject: events.ModelService("flood", doc.Metadata.Name).Subject(events.RequestCreated), Data: cloudEvent(y.t, "1", events.RequestCreated, doc)})
	}
	if err := bus.conn.Flush(); err != nil {
		y.t.Fatal(err)
	}
}

// awaitFlood waits until so many of the flood's services have come as far as a stage.
func (y *yard) awaitFlood(stage events.Stage, services int) {
	y.t.Helper()
	done := 0
	for done < services { // a long flood may take its time, so long as it moves
		before := done
		testkit.Eventually(y.t, "the flood to move", func() error {
			all := rig.Decode[[]api.Status](y.t, y.Exits(0, "list", "-n", "flood", "-o", "json").Stdout)
			if done = len(slices.DeleteFunc(all, func(s api.Status) bool { return s.Stages[stage].State != api.StateSucceeded })); done == before {
				return fmt.Errorf("%d have passed %s", done, stage)
			}
			return nil
		})
	}
}

func TestAFloodStarvesNoOtherNamespace(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	slow := rig.StartOrigin(t, "127.0.0.1")
	release := slow.Hold()
	y.flood(slow, 0, 20)
	y.awaitFlood(events.StagePlan, 20)
	testkit.Eventually(t, "the flood to hold every seeder", func() error {
		if held := slow.Held(); held != 8 {
			return fmt.Errorf("it has %d", held)
		}
		return nil
	})
	rig.Answers(t, y.apply(0, y.doc("iris", "served")).URL, "served")
	release()
	y.awaitFlood(events.StageDeploy, 20)
}

func TestRequestsPastTheRateAreRefusedAtEachDoor(t *testing.T) {
	t.Parallel()
	y := newYardWith(t, map[string]string{"SLIPWAY_LIMITS_REQUEST_BURST": "2", "SLIPWAY_LIMITS_REQUEST_RATE": "0.001"})
	post := func(namespace, id string) httpAnswer {
		e := rig.Decode[object](t, cloudEvent(t, id, events.RequestDeleted, object{}))
		e["subject"] = namespace + "/modelservice/iris"
		return y.http(http.MethodPost, "/v1/events?wait=1m", nil, toJSON(t, e))
	}
	for _, id := range []string{"1", "2", "1"} { // a repeat costs nothing
		post("default", id).status(t, http.StatusOK)
	}
	if refused := post("default", "3").status(t, http.StatusTooManyRequests); refused.Reason != fault.RateLimited {
		t.Errorf("the third request was answered by %+v", refused)
	}
	post("other", "3").status(t, http.StatusOK)

	bus := y.bus()
	for _, id := range []string{"a", "b"} {
		bus.send("iris", id, events.RequestDeleted, object{})
		bus.ends(id, events.ServiceRemoved)
	}
	bus.send("iris", "c", events.RequestCreated, y.doc("iris", "never"))
	if refused := bus.ends("c", events.RequestRejected); refused.Data.Reason != string(fault.RateLimited) {
		t.Errorf("the third request over NATS ended in %s", refused.body)
	}
	y.Exits(2, "status", "iris")
}

func TestNoPublisherPassesForACustomResource(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	e := rig.Decode[object](t, cloudEvent(t, "uid.1", events.RequestCreated, y.doc("iris", "never")))
	e["source"] = "slipway/resources"
	if refused := y.http(http.MethodPost, "/v1/events", nil, toJSON(t, e)).status(t, http.StatusUnprocessableEntity); refused.Reason != fault.Forbidden {
		t.Errorf("it was answered by %+v", refused)
	}
	bus := y.bus()
	e["id"] = "uid.2"
	bus.publish(&nats.Msg{Subject: events.ModelService("default", "iris").Subject(events.RequestCreated), Data: toJSON(t, e)})
	bus.ends("uid.2", events.RequestRejected)
}

// BenchmarkFairness times `slipway apply` of new weights in one namespace: alone, and while another's 500 requests
// arrive at once, are queued behind a stalled origin, and are then worked off as fast as the machine can.
func BenchmarkFairness(b *testing.B) {
	const size = 500
	y := newYard(b)
	times, applies := map[string][]time.Duration{}, 0
	timed := func(name string) {
		for range 5 {
			applies++
			answer := fmt.Sprint("answer-", applies)
			file := y.file(y.doc(answer, answer))
			start := time.Now()
			url := y.Outcome(0, "apply", "-f", file).URL
			times[name] = append(times[name], time.Since(start))
			rig.Answers(b, url, answer)
		}
	}
	for round := 0; b.Loop(); round++ {
		timed("alone")
		slow := rig.StartOrigin(b, "127.0.0.1")
		release := slow.Hold()
		y.flood(slow, round, size)
		timed("arriving")
		y.awaitFlood(events.StageBuild, (round+1)*size)
		timed("queued")
		release()
		timed("draining")
		y.awaitFlood(events.StageDeploy, (round+1)*size)
	}
	reportTimes(b, times)
}

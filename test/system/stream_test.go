package system

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/embedded"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

func (y *yard) awaitStage(name string, stage events.Stage, state api.State) {
	y.t.Helper()
	y.Await(name, "to have "+string(stage)+" "+string(state), func(s api.Status) bool { return s.Stages[stage].State == state })
}

// finishesOnce waits for a service that answers with its name. Its stages after plan must each have run once.
func (y *yard) finishesOnce(name string) {
	y.t.Helper()
	status := y.AwaitPhase(name, api.PhaseReady)
	rig.Answers(y.t, status.URL, name)
	for _, stage := range events.Stages()[1:] {
		if status.Revision != 1 || status.Stages[stage].Attempts != 1 {
			y.t.Errorf("%s has revision %d, and its %s is %+v", name, status.Revision, stage, status.Stages[stage])
		}
	}
	y.Await(name, "to have one outcome", func(api.Status) bool { return len(y.Events(name, events.ServiceReady)) == 1 })
}

// The stream goes twice: with its disk while no process runs, and then under those that have work in hand.
func TestWorkInEveryStageOutlivesTheStream(t *testing.T) {
	t.Parallel()
	y := newYard(t, "--retry-for", "10m")
	away := rig.StartOrigin(t, "127.0.0.1")
	unplannable := func(name string) {
		away.Set(rig.Off)
		doc := y.doc(name, name)
		doc.Spec.Models[0].URI = away.Put(weightsPath(name), rig.Weights(t, name))
		y.submit(doc)
		y.awaitStage(name, events.StagePlan, api.StateWaiting)
	}

	y.Stop()
	y.Restart("--scale", "deployer=0")
	y.submit(y.doc("undeployed", "undeployed"))
	y.awaitStage("undeployed", events.StageBuild, api.StateSucceeded)
	y.awaitStage("undeployed", events.StageSeed, api.StateSucceeded)
	y.Stop()
	y.Restart("--scale", "builder=0,seeder=0,deployer=0")
	y.submit(y.doc("unbuilt", "unbuilt"))
	y.awaitStage("unbuilt", events.StagePlan, api.StateSucceeded)
	unplannable("unplanned")
	y.KillAll()
	if err := os.RemoveAll(filepath.Join(y.Dir, "nats")); err != nil {
		t.Fatal(err)
	}
	away.Set(rig.Healthy)
	y.Restart()
	for _, name := range []string{"unplanned", "unbuilt", "undeployed"} {
		y.finishesOnce(name)
	}

	gate := filepath.Join(t.TempDir(), "open")
	starting := y.doc("starting", "starting")
	starting.Spec.Command = []string{"sh", "-c", `until [ -e "$0" ]; do sleep 0.1; done; exec "$@"`, gate, "/app/server"}
	y.submit(starting)
	y.awaitServers(4)
	release := y.origin.Hold()
	y.submit(y.doc("seeding", "seeding"))
	y.awaitHeld(1)
	y.awaitStage("seeding", events.StageBuild, api.StateSucceeded)
	unplannable("retrying")
	js, err := jetstream.New(y.bus().conn)
	if err == nil {
		err = js.DeleteStream(t.Context(), events.Stream)
	}
	if err != nil {
		t.Fatal(err)
	}
	away.Set(rig.Healthy)
	release()
	rig.WriteFile(t, gate, "")
	for _, name := range []string{"retrying", "seeding", "starting"} {
		y.finishesOnce(name)
	}

	// The new stream counts from 1 again, and its requests still come later.
	rig.Answers(t, y.apply(0, y.doc("unbuilt", "second")).URL, "second")
}

func TestARepeatDoesNotOvertakeWhatCameBetween(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	y.Stop()
	// The first copies are in the hands of a planner that is never heard of again.
	server, err := embedded.StartNATS("127.0.0.1:0", filepath.Join(y.Dir, "nats"), y.Token)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	bus := connect(t, "nats://"+y.Token+"@"+server.Addr())
	stream, _ := jetstream.New(bus.conn) // it fails only for a bad option
	queue, err := stream.Consumer(t.Context(), events.Stream, "plan-v1")
	if err != nil {
		t.Fatal(err)
	}
	for _, door := range []string{"nats", "http"} {
		bus.send(door, door+"-older", events.RequestCreated, y.doc(door, "older"))
		first, err := queue.Next()
		if err == nil {
			err = cmp.Or(first.NakWithDelay(time.Hour), bus.conn.Flush())
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	server.Close()
	y.Restart()

	bus = y.bus()
	y.apply(0, y.doc("nats", "newer"))
	y.apply(0, y.doc("http", "newer"))
	bus.send("nats", "nats-older", events.RequestCreated, y.doc("nats", "older"))
	y.http(http.MethodPost, "/v1/events", nil, cloudEvent(t, "http-older", events.RequestCreated, y.doc("http", "older"))).status(t, http.StatusAccepted)
	for _, door := range []string{"nats", "http"} {
		bus.ends(door+"-older", events.RequestSuperseded)
		rig.Answers(t, y.Status(door).URL, "newer")
	}
}

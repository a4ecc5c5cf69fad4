package system

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

// awaitServers waits until exactly so many model servers run from dev's directory.
func (y *yard) awaitServers(want int) {
	y.t.Helper()
	testkit.Eventually(y.t, fmt.Sprint(want, " model servers"), func() error {
		all, err := exec.Command("ps", "-axww", "-o", "args").Output()
		if err != nil {
			y.t.Fatal(err)
		}
		var servers []string
		for line := range strings.Lines(string(all)) {
			if strings.Contains(line, y.Dir) && strings.Contains(line, "--model") {
				servers = append(servers, line)
			}
		}
		if len(servers) != want {
			return fmt.Errorf("these run: %q", servers)
		}
		return nil
	})
}

func TestKillDuringEachStageLosesNothing(t *testing.T) {
	t.Parallel()
	// Each case makes the change get stuck in one stage, and returns what frees it.
	for name, stick := range map[string]func(y *yard) (free func()){
		"plan": func(y *yard) func() {
			y.origin.Set(rig.Off)
			y.submit(y.doc("iris", "second"))
			y.awaitStage("iris", events.StagePlan, api.StateWaiting)
			return func() { y.origin.Set(rig.Healthy) }
		},
		"build": func(y *yard) func() {
			y.Stop()
			y.Restart("--scale", "builder=0")
			y.submit(y.doc("iris", "second"))
			y.awaitStage("iris", events.StageSeed, api.StateSucceeded)
			return func() {}
		},
		"seed": func(y *yard) func() {
			release := y.origin.Hold()
			y.submit(y.doc("iris", "second"))
			y.awaitHeld(1)
			return release
		},
		"deploy": func(y *yard) func() {
			gate := y.t.TempDir() + "/open"
			doc := y.doc("iris", "second")
			doc.Spec.Command = []string{"sh", "-c", `until [ -e "$0" ]; do sleep 0.1; done; exec "$@"`, gate, "/app/server"}
			y.submit(doc)
			y.awaitServers(2)
			return func() { rig.WriteFile(y.t, gate, "") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			y := newYard(t, "--retry-for", "10m")
			url := y.apply(0, y.doc("iris", "first")).URL
			y.awaitServers(1)
			free := stick(y)
			server, token := y.Server, y.Token
			y.KillAll()
			y.awaitServers(0)
			free()

			y.Restart()
			status := y.AwaitPhase("iris", api.PhaseReady)
			if status.Revision != 2 || status.URL != url || y.Server != server || y.Token != token {
				t.Errorf("revision %d is at %s by way of %s; want 2 at %s by way of %s", status.Revision, status.URL, y.Server, url, server)
			}
			rig.Answers(t, url, "second")
			y.awaitServers(1)
			if code := y.Stop(); code != 0 {
				t.Errorf("a clean stop exits with %d", code)
			}
			y.awaitServers(0)
		})
	}
}

// The kill comes just after a randomly chosen event, and so in the middle of whatever that sets off.
func TestKillsAtRandomMomentsLoseNothing(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	random := rand.New(rand.NewPCG(1, 2))
	var names []string
	for round := range 4 {
		bus := y.bus()
		for i := range 3 {
			name := fmt.Sprintf("r%d-%d", round, i)
			names = append(names, name)
			y.http(http.MethodPost, "/v1/events", nil, cloudEvent(t, name, events.RequestCreated, y.doc(name, name))).status(t, http.StatusAccepted)
		}
		trigger := []events.Name{events.RequestCreated, events.RequestPlanned, events.ModelsSeeded, events.ImageBuilt}[random.IntN(4)]
		bus.await(string(trigger), func(e heard) bool { return e.Type == trigger.Type() })
		y.KillAll()
		bus.conn.Close()
		y.Restart()
	}
	for _, name := range names {
		status := y.AwaitPhase(name, api.PhaseReady)
		rig.Answers(t, status.URL, name)
		for _, once := range []events.Name{events.RequestPlanned, events.ImageBuilt, events.ModelsSeeded, events.ServiceReady} {
			if n := len(y.Events(name, once)); n != 1 || status.Revision != 1 {
				t.Errorf("%s has revision %d and %d %s events", name, status.Revision, n, once)
			}
		}
	}
	y.awaitServers(len(names))
}

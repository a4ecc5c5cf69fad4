package system

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// fleet returns services s0, s1, ..., each of which answers with its own name.
func (y *yard) fleet(size int) (names []string, docs []spec.ModelService) {
	for i := range size {
		name := fmt.Sprint("s", i)
		names, docs = append(names, name), append(docs, y.doc(name, name))
	}
	return names, docs
}

// seededBy reads from the seeders' log which processes finished work on each service.
func (y *yard) seededBy(services int) (pids map[string][]int) {
	y.t.Helper()
	testkit.Eventually(y.t, "the seeders to log their work", func() error {
		pids = map[string][]int{}
		for _, line := range y.Log("seeder") {
			if line.Message == "done" {
				pids[line.Name] = append(pids[line.Name], line.PID)
				if line.Namespace != "default" || line.Revision != 1 {
					y.t.Fatalf("the log line does not name its revision: %+v", line)
				}
			}
		}
		if len(pids) < services {
			return fmt.Errorf("%d services are logged", len(pids))
		}
		return nil
	})
	return pids
}

func TestThreeSeedersShareTwelveRequests(t *testing.T) {
	t.Parallel()
	y := newYard(t, "--scale", "seeder=3", "--workers", "1")
	names, docs := y.fleet(12)
	release := y.origin.Hold()
	y.submit(docs...)
	y.awaitHeld(3)
	release()

	for _, name := range names {
		status := y.AwaitPhase(name, api.PhaseReady)
		rig.Answers(t, status.URL, name)
		if gets, _ := y.origin.Downloads(weightsPath(name)); gets != 1 || status.Stages[events.StageSeed].Attempts != 1 {
			t.Errorf("%s took %d downloads and %+v", name, gets, status.Stages[events.StageSeed])
		}
	}
	workers := map[int]bool{}
	for name, pids := range y.seededBy(len(names)) {
		if workers[pids[0]] = true; len(pids) != 1 {
			t.Errorf("%s was seeded by %v", name, pids)
		}
	}
	if len(workers) != 3 {
		t.Errorf("the work was shared among %v, want three seeders", workers)
	}
}

func TestAnotherSeederFinishesAKilledOnesWork(t *testing.T) {
	t.Parallel()
	y := newYard(t, "--scale", "seeder=3", "--workers", "1")
	names, docs := y.fleet(12)
	release := y.origin.Hold()
	y.submit(docs...)
	y.awaitHeld(3)
	victim := y.Info().PIDs["seeder"][0]
	if err := syscall.Kill(victim, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "dev to replace the seeder", func() error {
		if pids := y.Info().PIDs["seeder"]; len(pids) != 3 || slices.Contains(pids, victim) {
			return fmt.Errorf("the seeders are %v", pids)
		}
		return nil
	})
	release()

	var attempts, downloads int
	for _, name := range names {
		status := y.AwaitPhase(name, api.PhaseReady)
		rig.Answers(t, status.URL, name)
		gets, _ := y.origin.Downloads(weightsPath(name))
		attempts, downloads = attempts+status.Stages[events.StageSeed].Attempts, downloads+gets
		if seeded := y.Events(name, events.ModelsSeeded); len(seeded) != 1 {
			t.Errorf("%s has %d models-seeded events", name, len(seeded))
		}
	}
	if attempts != 13 || downloads != 13 {
		t.Errorf("twelve requests and one death took %d attempts and %d downloads, want 13 of each", attempts, downloads)
	}
}

func TestAnotherDeployerTakesOverAService(t *testing.T) {
	t.Parallel()
	y := newYard(t, "--scale", "deployer=2")
	url := y.apply(0, y.doc("iris", "first")).URL
	var owner int
	testkit.Eventually(t, "the owner to log its success", func() error {
		for _, line := range y.Log("deployer") {
			if line.Message == "ready" {
				owner = line.PID
				return nil
			}
		}
		return fmt.Errorf("not yet")
	})
	if err := syscall.Kill(owner, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if status := y.apply(0, y.doc("iris", "second")); status.URL != url {
		t.Errorf("the URL moved from %s to %s", url, status.URL)
	}
	rig.Answers(t, url, "second")
}

func TestATransferThatOutlastsTheAckDeadlineRunsOnce(t *testing.T) {
	t.Parallel()
	y := newYard(t, "--scale", "seeder=2")
	js, err := jetstream.New(y.bus().conn)
	if err != nil {
		t.Fatal(err)
	}
	consumer, err := js.Consumer(t.Context(), events.Stream, "seed-v1")
	if err != nil {
		t.Fatal(err)
	}
	// Far shorter than the heartbeat, so that the broker hands the message to the other seeder too.
	config := consumer.CachedInfo().Config
	config.AckWait = 100 * time.Millisecond
	if _, err := js.UpdateConsumer(t.Context(), events.Stream, config); err != nil {
		t.Fatal(err)
	}
	release := y.origin.Hold()
	y.submit(y.doc("iris", "slow"))
	y.awaitHeld(1)
	testkit.Eventually(t, "the message to come again and again", func() error {
		if info, err := consumer.Info(t.Context()); err != nil || info.Delivered.Consumer < 4 {
			return errors.Join(err, errors.New("not yet"))
		}
		return nil
	})
	release()
	status := y.AwaitPhase("iris", api.PhaseReady)
	if gets, _ := y.origin.Downloads(weightsPath("slow")); gets != 1 || status.Stages[events.StageSeed].Attempts != 1 {
		t.Errorf("it took %d downloads and %+v", gets, status.Stages[events.StageSeed])
	}
}

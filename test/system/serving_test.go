package system

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// rolled is a service that gives the answer, and is rolled out as asked.
func (y *yard) rolled(answer string, rollout spec.Rollout) spec.ModelService {
	doc := y.doc("iris", answer)
	doc.Spec.Rollout = &rollout
	return doc
}

// scripted has a shell script, which gets arg as $0, run before the server.
func scripted(doc spec.ModelService, script, arg string) spec.ModelService {
	doc.Spec.Command = []string{"sh", "-c", script + `; exec "$@"`, arg, "/app/server"}
	return doc
}

func crashing(doc spec.ModelService) spec.ModelService { return scripted(doc, "exit 3", "sh") }

// wantStatus checks the phase and the serving revision.
func wantStatus(t *testing.T, got api.Status, phase api.Phase, serving int) {
	t.Helper()
	if got.Phase != phase || got.ServingRevision != serving {
		t.Fatalf("want %s and serving %d, got %s", phase, serving, toJSON(t, got))
	}
}

// lostNothing stops the load, and checks that no request failed or got one of the answers.
func lostNothing(t *testing.T, load *rig.Load, never ...string) rig.LoadResult {
	t.Helper()
	load.Await(4)
	result := load.Stop()
	if len(result.Failures) > 0 || slices.ContainsFunc(never, func(answer string) bool { return result.Answers[answer] > 0 }) {
		t.Errorf("of %d requests, these failed: %v; the answers were %v", result.Sent, result.Failures, result.Answers)
	}
	return result
}

// wantShare asks a hundred times, and allows five points either way for the load beside it.
func wantShare(t *testing.T, url, answer string, percent int) {
	t.Helper()
	count := 0
	for range 100 {
		got, err := rig.Predict(url, "")
		if err != nil {
			t.Fatal(err)
		}
		if got == answer {
			count++
		}
	}
	if count < percent-5 || count > percent+5 {
		t.Errorf("%s got %d%% of the requests, want %d%%", answer, count, percent)
	}
}

func (y *yard) awaitAnswer(url, want string) {
	y.t.Helper()
	testkit.Eventually(y.t, "the answer "+want, func() error {
		got, err := rig.Predict(url, "")
		if err == nil && got != want {
			err = fmt.Errorf("it is %q", got)
		}
		return err
	})
}

func TestRolloutsLoseNoRequest(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	url := y.apply(0, y.doc("iris", "v0")).URL
	load, stream := rig.StartLoad(t, url, ""), rig.StartStream(t, url, "")
	for i := 1; i <= 10; i++ {
		answer := fmt.Sprint("v", i)
		y.apply(0, y.doc("iris", answer))
		rig.Answers(t, url, answer)
	}
	y.awaitServers(2) // The stream keeps the first.
	if err := stream.Finish(); err != nil {
		t.Error(err)
	}
	y.awaitServers(1)
	wantStatus(t, y.Outcome(0, "rollback", "iris"), api.PhaseReady, 12)
	wantStatus(t, y.apply(1, crashing(y.doc("iris", "crashes"))), api.PhaseFailed, 12)

	smoke := spec.Smoke{Path: "/v2/models/iris/infer", Body: `{"inputs":[{"datatype":"FP32","shape":[4],"data":[5.1,3.5,1.4,0.2]}]}`, Expect: "right"}
	if got := y.apply(1, y.rolled("wrong", spec.Rollout{Smoke: &smoke})); got.Reason != fault.SmokeFailed || !strings.Contains(got.Message, "wrong") {
		t.Errorf("a failed smoke request ended in %s: %s", got.Reason, got.Message)
	}
	rig.Answers(t, url, "v9")
	a := y.rolled("right", spec.Rollout{Smoke: &smoke})
	wantStatus(t, y.apply(0, a), api.PhaseReady, 15)

	// Only one of B's two replicas ever starts, and then A is asked for again.
	b := scripted(y.doc("iris", "half"), `mkdir "$0" || exec sleep 600`, filepath.Join(t.TempDir(), "first"))
	b.Spec.Replicas = new(int32(2))
	y.submit(b)
	y.Await("iris", "to roll out", func(s api.Status) bool {
		return s.Revision == 16 && s.Stages[events.StageDeploy].State == api.StateRunning
	})
	y.awaitServers(2)
	load.Await(8)
	wantStatus(t, y.apply(0, a), api.PhaseReady, 17)
	y.awaitServers(1)
	t.Logf("%d requests", lostNothing(t, load, "crashes", "wrong", "half").Sent)
}

func TestCanary(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	canary := func(answer string, percent int32) spec.ModelService {
		return y.rolled(answer, spec.Rollout{Canary: &spec.Canary{Percent: percent}})
	}
	url := y.apply(0, y.doc("iris", "a")).URL
	y.Exits(2, "promote", "iris")

	bus := y.bus()
	bus.send("iris", "canary", events.RequestCreated, canary("b", 20))
	bus.ends("canary", events.ServiceReady)
	if got := y.Status("iris"); got.Phase != api.PhaseCanary || got.CanaryPercent != 20 {
		t.Fatalf("status = %s", toJSON(t, got))
	}
	wantShare(t, url, "b", 20)
	if again := y.apply(0, canary("b", 20)); again.Revision != 2 || again.Phase != api.PhaseCanary {
		t.Errorf("the same document ended as revision %d, %s", again.Revision, again.Phase)
	}
	wantStatus(t, y.apply(0, canary("b", 50)), api.PhaseCanary, 1)
	wantShare(t, url, "b", 50)
	if starts := y.replicaStarts(); starts != 2 {
		t.Errorf("%d replicas were started, want one for each side", starts)
	}

	for _, down := range [][]string{{"stop", "iris"}, {"scale", "iris", "0"}} {
		wantStatus(t, y.Outcome(0, down...), api.PhaseStopped, 1)
		y.awaitServers(0)
		wantStatus(t, y.Outcome(0, "start", "iris"), api.PhaseCanary, 1)
		wantShare(t, url, "b", 50)
	}

	if err := syscall.Kill(y.Info().PIDs["deployer"][0], syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	wantStatus(t, y.apply(0, canary("b", 50)), api.PhaseCanary, 1)
	wantShare(t, url, "b", 50)

	load := rig.StartLoad(t, url, "")
	wantStatus(t, y.Outcome(0, "restart", "iris"), api.PhaseCanary, 1)
	wantStatus(t, y.Outcome(0, "promote", "iris"), api.PhaseReady, 3)
	wantShare(t, url, "b", 100)
	wantStatus(t, y.Outcome(0, "promote", "iris"), api.PhaseReady, 3)

	wantStatus(t, y.apply(0, canary("c", 50)), api.PhaseCanary, 3)
	load.Await(8)
	wantStatus(t, y.Outcome(0, "rollback", "iris"), api.PhaseReady, 5)
	wantShare(t, url, "b", 100)
	y.awaitServers(1)

	wantStatus(t, y.apply(1, crashing(canary("crashes", 50))), api.PhaseFailed, 5)
	y.Exits(2, "promote", "iris")
	if got := lostNothing(t, load, "crashes").Answers; got["c"] == 0 {
		t.Errorf("answers = %v", got)
	}
}

func TestACanaryOutlivesItsTimeoutButNotACrashLoop(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	y := newYard(t)
	url := y.apply(0, y.doc("iris", "a")).URL
	pidFile := filepath.Join(t.TempDir(), "pid")
	doc := y.rolled("b", spec.Rollout{Canary: &spec.Canary{Percent: 20}})
	// It starts only once. Kubernetes' expansion makes $$ of $$$$.
	doc = scripted(doc, `[ -e "$0" ] && exit 3; echo $$$$ > "$0"`, pidFile)
	y.apply(0, doc)
	// This revision takes a ready replica over, so a slow machine does not miss its deadline.
	doc.Spec.Rollout.Timeout = &metav1.Duration{Duration: timeout}
	wantStatus(t, y.apply(0, doc), api.PhaseCanary, 1)

	// The load's pace is the clock.
	load := rig.StartLoad(t, url, "")
	load.Await(75 * int(timeout.Seconds()))
	result := lostNothing(t, load)
	if share := 100 * result.Answers["b"] / result.Sent; share < 15 || share > 25 {
		t.Errorf("answers = %v", result.Answers)
	}
	wantStatus(t, y.apply(0, doc), api.PhaseCanary, 1)

	pid, err := os.ReadFile(pidFile)
	if err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(rig.Decode[int](t, pid), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if got := y.AwaitPhase("iris", api.PhaseFailed); got.Reason != fault.CrashLoop || got.ServingRevision != 1 {
		t.Errorf("status = %s", toJSON(t, got))
	}
	wantShare(t, url, "a", 100)
}

func TestReplace(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	// The file names the process that has the only GPU. A replica that finds it taken leaves a mark.
	gpu := filepath.Join(t.TempDir(), "gpu")
	doc := func(answer string) spec.ModelService {
		return scripted(y.rolled(answer, spec.Rollout{Strategy: spec.StrategyReplace}),
			`read pid < "$0" && kill -0 "$pid" && touch "$0.shared"; echo $$$$ > "$0"`, gpu)
	}
	url := y.apply(0, doc("a")).URL
	if got := y.Exits(0, "plan", "-f", y.file(doc("b"))); !strings.Contains(got.Stdout+got.Stderr, "downtime") {
		t.Errorf("plan does not warn: %s", got)
	}
	y.apply(0, doc("b"))
	rig.Answers(t, url, "b")
	y.Exits(0, "restart", "iris")
	wantStatus(t, y.apply(1, crashing(doc("c"))), api.PhaseFailed, 2)
	y.awaitAnswer(url, "b")
	if _, err := os.Stat(gpu + ".shared"); err == nil {
		t.Error("a replica started while another ran")
	}
}

func TestSplitCommand(t *testing.T) {
	t.Parallel()
	cli := rig.CLI{T: t}
	for args, says := range map[string]string{
		"--stable a:80 --canary b:80":                              "percent",
		"--stable a:80 --canary b:80 --percent 1 --percent-file f": "percent-file",
		"--stable a --canary b:80 --percent 1":                     "HOST:PORT",
	} {
		if got := cli.Exits(2, strings.Fields("split "+args)...); !strings.Contains(got.Stderr, says) {
			t.Errorf("split %s: %s", args, got)
		}
	}
	y := newYard(t)
	address := func(answer string) string {
		return strings.TrimPrefix(y.apply(0, y.doc(answer, answer)).URL, "http://")
	}
	split := rig.Start(t, nil, "split", "--listen", "127.0.0.1:0", "--stable", address("a"), "--canary", address("b"), "--percent", "20")
	var url string
	testkit.Eventually(t, "split to listen", func() error {
		_, rest, _ := strings.Cut(split.Output(), "listening on ")
		listening, _, whole := strings.Cut(rest, ";")
		if url = "http://" + listening; !whole {
			return fmt.Errorf("it printed %q", split.Output())
		}
		return nil
	})
	wantShare(t, url, "b", 20)

	stream, exit := rig.StartStream(t, url, ""), make(chan int)
	go func() { exit <- split.Stop() }()
	testkit.Eventually(t, "its port to close", func() error {
		if _, err := rig.Predict(url, ""); err == nil {
			return fmt.Errorf("it answers")
		}
		return nil
	})
	if err, code := stream.Finish(), <-exit; err != nil || code != 0 {
		t.Errorf("after SIGTERM, the stream ended with %v and the process with %d", err, code)
	}
}

package agent

import (
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/multimodel"
	"github.com/slipway-ml/slipway/internal/multimodel/protocol/protocoltest"
)

// TestContract is what every load protocol must pass.
func TestContract(t *testing.T) {
	t.Parallel()
	example := filepath.Join(t.TempDir(), "server")
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", example, "../../../examples/iris/server").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	clauses := map[string]func(*testing.T, protocoltest.Kind){
		"load": loads, "idempotence": doesNothingTwice, "swap": swaps, "refusal": survivesBadWeights, "unload": unloads,
		"restart": outlivesTheServer, "timeout": timesOut, "concurrency": boundsConcurrency,
	}
	var together sync.WaitGroup // They mostly wait, so they need not take turns at the cores.
	for _, kind := range append(protocoltest.Kinds(), protocoltest.Example(example)) {
		together.Go(func() {
			for name, clause := range clauses {
				t.Run(kind.Name+"/"+name, func(t *testing.T) { clause(t, kind) })
			}
		})
	}
	together.Wait()
}

func loads(t *testing.T, kind protocoltest.Kind) {
	r := newReplica(t, kind)
	release := r.server.Stall("b")
	r.set("a=one", "b=two")
	if s := r.Status(); s.Version != 1 || s.Open || s.Unsettled["b"].State != multimodel.Loading {
		t.Errorf("as Set returns: %+v", s)
	}
	r.awaitStatus("a to load while b does", func(s multimodel.Status) bool { return len(s.Unsettled) == 1 && !s.Open })
	r.answers("a=one", "b=")
	release()
	r.awaitAllLoaded()
	r.answers("a=one", "b=two")
	if r.traits.Adapters {
		r.hold("acme/sql=three")
		r.hold()
		r.answers("acme/sql=")
	}
}

func doesNothingTwice(t *testing.T, kind protocoltest.Kind) {
	r := newReplica(t, kind)
	r.hold("a=one", "b=two")
	pulls := r.pulls.Load()
	r.set("a=one#again", "b=two")
	if s := r.Status(); len(s.Unsettled) > 0 {
		t.Errorf("a new attempt at the same files: %+v", s)
	}
	// A new agent takes over what the server holds, and unloads what has left meanwhile.
	r.stop()
	r.start(r.o)
	r.hold("a=one#again")
	r.answers("b=")
	if r.loadsBegun() != 2 || r.pulls.Load() != pulls {
		t.Errorf("%d loads, and %d more pulls", r.loadsBegun(), r.pulls.Load()-pulls)
	}
}

// unbroken checks that the model answers all through a change, if the server allows that.
func (r *replica) unbroken(kind protocoltest.Kind, name string, change func()) {
	var done atomic.Bool
	var asking sync.WaitGroup
	defer asking.Wait()
	defer done.Store(true)
	asking.Go(func() {
		for kind.Seamless && !done.Load() {
			if r.server.Answer(r.server.URL, name) == "" {
				r.t.Errorf("%s gave no answer", name)
				return
			}
		}
	})
	change()
}

func swaps(t *testing.T, kind protocoltest.Kind) {
	r := newReplica(t, kind)
	r.hold("a=old")
	r.unbroken(kind, "a", func() {
		release := r.server.Stall("a")
		r.set("a=new")
		r.awaitLoadsUnderWay(1)
		if s := r.Status(); !s.Open || s.Unsettled["a"].State != multimodel.Loading {
			t.Errorf("during the change: %+v", s)
		}
		release()
		r.awaitAllLoaded()
	})
	r.answers("a=new")
	if !r.traits.Downloads {
		r.awaitWeightsOnDisk(1)
	}
}

// impatient restarts the agent with a timeout that a test can wait for. Nothing that should succeed may depend on it.
func (r *replica) impatient(timeout time.Duration) {
	r.stop()
	o := r.o
	o.Timeout = timeout
	r.start(o)
	r.Set(r.roster)
}

func survivesBadWeights(t *testing.T, kind protocoltest.Kind) {
	r := newReplica(t, kind)
	r.hold("a=old")
	if r.traits.Observes {
		// KServe's agent reports nothing, and has dropped the old weights.
		r.impatient(100 * time.Millisecond)
		r.set("a=bad")
		r.awaitResult("a", multimodel.Failed, fault.LoadTimeout, `the log of the sidecar "agent"`)
		r.impatient(time.Minute)
		r.hold("a=old")
		return
	}
	r.unbroken(kind, "a", func() {
		r.set("a=bad", "b=bad")
		r.awaitResult("a", multimodel.Failed, fault.LoadFailed, protocoltest.BadWords)
		r.answers("a=old")
		r.awaitResult("b", multimodel.Failed, fault.LoadFailed, protocoltest.BadWords)
	})
	if !r.Status().Open || slices.Contains(r.repository(), "b") {
		t.Errorf("after the failures: %+v, with %v in the repository", r.Status(), r.repository())
	}
	begun := r.loadsBegun()
	r.set("a=old")
	if _, unsettled := r.Status().Unsettled["a"]; unsettled {
		t.Errorf("the old entry did not settle at once: %+v", r.Status())
	}
	r.awaitAllLoaded()
	if r.loadsBegun() != begun {
		t.Error("the old entry was loaded again")
	}
	// The old files are back too.
	r.server.Restart()
	awaitCount(t, "loads", begun+1, r.loadsBegun)
	r.awaitLoadsUnderWay(0)
	r.answers("a=old")
}

func unloads(t *testing.T, kind protocoltest.Kind) {
	r := newReplica(t, kind)
	r.hold("a=one")
	release := r.server.Stall("b")
	r.set("a=one", "b=two")
	r.awaitLoadsUnderWay(1)
	r.set()
	r.awaitStatus("a to go while b is in mid-load", func(s multimodel.Status) bool {
		return len(s.Unsettled) == 1 && s.Unsettled["b"].State == multimodel.Unloading
	})
	release()
	r.awaitAllLoaded()
	if !r.traits.Observes {
		r.answers("b=")
	}
	r.answers("a=")
	r.awaitWeightsOnDisk(0)
	if left := r.repository(); len(left) > 0 && !r.traits.Observes {
		t.Errorf("the repository still has %v", left)
	}
}

func outlivesTheServer(t *testing.T, kind protocoltest.Kind) {
	r := newReplica(t, kind)
	r.hold("a=one", "b=two")
	pulls := r.pulls.Load()
	r.server.Stop()
	r.awaitStatus("the replica to close", func(s multimodel.Status) bool { return !s.Open && len(s.Unsettled) == 2 })
	r.server.Restart()
	r.awaitAllLoaded()
	r.answers("a=one", "b=two")
	if r.traits.Observes {
		return
	}
	// This time it is back before it is missed.
	release := r.server.Stall("b")
	r.server.Restart()
	r.awaitStatus("the replica to wait for b", func(s multimodel.Status) bool { return !s.Open && len(s.Unsettled) == 1 })
	release()
	r.awaitAllLoaded()
	r.answers("a=one", "b=two")
	if r.pulls.Load() != pulls {
		t.Error("the files were pulled again")
	}
}

func timesOut(t *testing.T, kind protocoltest.Kind) {
	r := newReplica(t, kind)
	r.hold("a=one")
	r.impatient(300 * time.Millisecond)
	r.awaitAllLoaded()
	release := r.server.Stall("b")
	r.set("a=one", "b=two")
	r.awaitResult("b", multimodel.Failed, fault.LoadTimeout, "multiModel.loadTimeout")
	if !r.Status().Open {
		t.Error("the failure closed the replica")
	}
	release()
	r.awaitLoadsUnderWay(0)
	r.impatient(time.Minute)
	r.hold("a=one", "b=two#again")
}

func boundsConcurrency(t *testing.T, kind protocoltest.Kind) {
	r := newReplica(t, kind)
	models := []string{"a=1", "b=2", "c=3", "d=4", "e=5"}
	var releases []func()
	for _, model := range models {
		releases = append(releases, r.server.Stall(model[:1]))
	}
	r.set(models...)
	want := r.o.Concurrency
	if r.traits.Observes {
		want = len(models) // KServe's agent has no bound.
	}
	r.awaitLoadsUnderWay(want)
	for _, release := range releases {
		release()
	}
	r.awaitAllLoaded()
	r.answers(models...)
	if _, _, peak := r.server.Loads(); peak != want {
		t.Errorf("%d loads at once, want %d", peak, want)
	}
}

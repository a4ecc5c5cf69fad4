package agent

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/multimodel"
	"github.com/slipway-ml/slipway/internal/multimodel/protocol"
	"github.com/slipway-ml/slipway/internal/multimodel/protocol/protocoltest"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store"
)

func TestItOpensOnlyWithARosterAndAServer(t *testing.T) {
	t.Parallel()
	r := newReplica(t, protocoltest.Triton)
	if r.awaitServer(t.Context()); r.Status().Open {
		t.Error("open with no roster")
	}
	r.hold()
	r.Set(multimodel.Roster{Version: r.roster.Version, Models: []multimodel.Entry{r.entry("a=one")}})
	if s := r.Status(); len(s.Unsettled) > 0 {
		t.Errorf("it took a roster that is no newer: %+v", s)
	}
	r.server.Stop()
	r.awaitStatus("the replica to close", func(s multimodel.Status) bool { return !s.Open })
	// A model can come and go though there is no server.
	r.set("a=one")
	r.awaitResult("a", multimodel.Loading, "", "waiting for the server")
	r.awaitWeightsOnDisk(1)
	r.set()
	r.awaitStatus("a to go", func(s multimodel.Status) bool { return len(s.Unsettled) == 0 })
	r.awaitWeightsOnDisk(0)
}

func TestAReadyPathThatWaitsForModelsHoldsNothingUp(t *testing.T) {
	t.Parallel()
	r := newReplica(t, protocoltest.KServePython, func(a *Agent) { a.o.ReadyPath = "/v2/health/ready" })
	// A server that is not ready may be refusing for that reason alone.
	r.set("a=bad")
	r.awaitResult("a", multimodel.Loading, fault.LoadFailed, protocoltest.BadWords)
	r.set("a=bad", "b=two")
	r.awaitResult("a", multimodel.Failed, fault.LoadFailed, protocoltest.BadWords)
	r.hold("b=two")
}

func TestAModelThatVanishesIsLoadedAgain(t *testing.T) {
	t.Parallel()
	for _, kind := range []protocoltest.Kind{protocoltest.Triton, protocoltest.KServePython} {
		r := newReplica(t, kind)
		r.hold("a=one", "b=two", "c=three")
		release := r.server.Stall("b")
		if status, _ := request(t, http.MethodPost, r.server.URL+"/v2/repository/models/b/unload", ""); status != http.StatusOK {
			t.Fatal(status)
		}
		r.awaitLoadsUnderWay(1)
		if s := r.Status(); !s.Open || len(s.Unsettled) != 1 {
			t.Errorf("%s: %+v", kind.Name, s)
		}
		release()
		r.awaitAllLoaded()
		r.answers("b=two")
	}
}

// failingPulls has each pull fail as the pointer says.
func failingPulls(failure *atomic.Pointer[fault.Error]) func(*Agent) {
	return func(a *Agent) {
		a.files.pull = func(ctx context.Context, e multimodel.Entry, dir string) error {
			if err := failure.Load(); err != nil {
				return err
			}
			return a.o.Pull(ctx, e, dir)
		}
	}
}

func TestAFetchIsTriedAgain(t *testing.T) {
	t.Parallel()
	var failure atomic.Pointer[fault.Error]
	r := newReplica(t, protocoltest.Triton, failingPulls(&failure))
	failure.Store(fault.Transient(fault.SourceUnavailable, "the registry is down"))
	r.set("a=one")
	r.awaitResult("a", multimodel.Loading, fault.SourceUnavailable, "the registry is down")
	failure.Store(nil)
	r.awaitAllLoaded()

	failure.Store(fault.Permanent(fault.SourceDenied, "no login"))
	r.set("a=two")
	r.awaitResult("a", multimodel.Failed, fault.SourceDenied, "no login")
	r.answers("a=one")
	failure.Store(nil)
	r.hold("a=two#again")

	failure.Store(fault.Transient(fault.SourceUnavailable, "the registry is down"))
	r.impatient(100 * time.Millisecond)
	r.set("a=three")
	r.awaitResult("a", multimodel.Failed, fault.LoadTimeout, "did not arrive")
}

func TestAFailureIsTriedAgainByItselfUnlessOldWeightsAnswer(t *testing.T) {
	t.Parallel()
	var failure atomic.Pointer[fault.Error]
	r := newReplica(t, protocoltest.OldVLLM, failingPulls(&failure), func(a *Agent) { a.pace.retry = time.Millisecond })
	r.hold("a=old")
	r.set("a=bad")
	r.awaitResult("a", multimodel.Failed, fault.LoadFailed, protocoltest.BadWords)
	begun := r.loadsBegun()
	failure.Store(fault.Permanent(fault.SourceDenied, "no login"))
	r.set("a=bad", "b=two")
	r.awaitResult("b", multimodel.Failed, fault.SourceDenied, "no login")
	failure.Store(nil)
	r.awaitStatus("b to load", func(s multimodel.Status) bool { return len(s.Unsettled) == 1 })
	if r.answers("a=old", "b=two"); r.loadsBegun() != begun+1 {
		t.Errorf("%d more loads, want only that of b", r.loadsBegun()-begun)
	}
}

func TestNewWeightsThatHangGiveWayToTheOld(t *testing.T) {
	t.Parallel()
	r := newReplica(t, protocoltest.OldVLLM)
	r.hold("a=old")
	r.impatient(time.Second)
	r.server.Stall("a")
	r.set("a=new")
	r.awaitResult("a", multimodel.Failed, fault.LoadTimeout, "")
	r.answers("a=old")
}

func TestALoadThatEndsAfterTheModelHasLeftIsUndone(t *testing.T) {
	t.Parallel()
	r := newReplica(t, protocoltest.Dynamo, func(a *Agent) { a.o.Timeout = 300 * time.Millisecond })
	release := r.server.Stall("a")
	r.set("a=one")
	r.awaitResult("a", multimodel.Failed, fault.LoadTimeout, "")
	r.hold()
	release()
	r.awaitLoadsUnderWay(0)
	awaitCount(t, "letters in the answer", 0, func() int { return len(r.server.Answer(r.server.URL, "a")) })
}

func TestWeightsThatKeepKillingTheServerFail(t *testing.T) {
	t.Parallel()
	r := newReplica(t, protocoltest.Triton)
	r.hold("a=old")
	r.server.Stall("a")
	r.set("a=huge")
	for crash := 1; crash <= maxCrashes; crash++ {
		r.awaitLoadsUnderWay(crash)
		if crash < maxCrashes {
			r.server.Stall("a")
		}
		r.server.Restart()
	}
	r.awaitResult("a", multimodel.Failed, fault.LoadFailed, "broke off the load")
	r.hold("a=old")
}

func TestANameCannotBeADirectoryOfAnother(t *testing.T) {
	t.Parallel()
	r := newReplica(t, protocoltest.VLLM)
	r.hold("acme=one", "org/team/sql=two")
	r.set("acme=one", "org/team/sql=two", "acme/sql=three", "org=four", "../out=five")
	r.awaitResult("acme/sql", multimodel.Failed, fault.LoadFailed, `within those of the model "acme"`)
	r.awaitResult("org", multimodel.Failed, fault.LoadFailed, "holds other models' files")
	r.awaitResult("../out", multimodel.Failed, fault.LoadFailed, "cannot be a served name")
	r.answers("acme=one", "org/team/sql=two")
	r.hold("acme/sql=three", "org=four")
	if r.hold(); len(r.repository()) > 0 {
		t.Errorf("the repository still has %v", r.repository())
	}
}

// stored returns the entry of the model "a" with a label's weights, and what puts those in a store.
func stored(t *testing.T, st *store.Store, label string) (e multimodel.Entry, publish func()) {
	weights := protocoltest.Weights(label)
	sum, size := fmt.Sprintf("%x", sha256.Sum256(weights)), int64(len(weights))
	listing := source.Listing{Files: []source.File{{Path: protocoltest.WeightsFile, Size: size, Checksum: "sha256:" + sum}}}
	digest, _ := listing.ModelDigest()
	return multimodel.Entry{ServedName: "a", Digest: digest}, func() {
		sealed := filepath.Join(t.TempDir(), "sealed")
		err := os.WriteFile(sealed, weights, 0o444)
		if err == nil {
			_, err = st.Add(sealed, sum, size)
		}
		if err == nil {
			_, err = st.Publish(listing)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestFilesInTheStoreAreLinkedAndCanBeRolledBackTo(t *testing.T) {
	t.Parallel()
	st, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	r := newReplica(t, protocoltest.Triton, func(a *Agent) { a.files.storeDir = st.Dir() })
	set := func(e multimodel.Entry) {
		r.roster.Version++
		r.Set(multimodel.Roster{Version: r.roster.Version, Models: []multimodel.Entry{e}})
	}
	one, publishOne := stored(t, st, "one")
	two, publishTwo := stored(t, st, "two")
	set(one)
	r.awaitResult("a", multimodel.Loading, fault.SourceUnavailable, "the store does not hold")
	publishOne()
	r.awaitAllLoaded()
	link, _ := os.Readlink(filepath.Join(protocol.Repository(r.o.Dir), "a"))
	publishTwo()
	for _, want := range []string{"two", "one", "two", "one"} {
		r.unbroken(protocoltest.Triton, "a", func() {
			set(map[string]multimodel.Entry{"one": one, "two": two}[want])
			r.awaitAllLoaded()
		})
		r.answers("a=" + want)
	}
	r.awaitWeightsOnDisk(0)
	r.hold()
	if tree, intact := st.Tree(one.Digest); !intact || link != tree {
		t.Errorf("linked to %q; the tree is %q, and intact: %v", link, tree, intact)
	}
}

func manyModels(n int) (models []string) {
	for i := range n {
		models = append(models, fmt.Sprintf("m%d=%d", i, i))
	}
	return models
}

func ownPace(a *Agent) { a.pace = New(a.o).pace }

func BenchmarkStartWith500(b *testing.B) {
	for b.Loop() {
		r := newReplica(b, protocoltest.Triton, ownPace)
		r.set(manyModels(500)...)
		r.Hold(b.Context())
		r.stop()
	}
}

// BenchmarkAttachAndRemove has one model come and go beside others.
func BenchmarkAttachAndRemove(b *testing.B) {
	for _, others := range []int{4, 499} {
		b.Run(fmt.Sprint("beside-", others), func(b *testing.B) {
			r := newReplica(b, protocoltest.KServePython, ownPace)
			r.hold(manyModels(others)...)
			rosters := [][]multimodel.Entry{append(slices.Clone(r.roster.Models), r.entry("last=one")), r.roster.Models}
			for b.Loop() {
				for _, models := range rosters {
					r.roster.Version++
					r.Set(multimodel.Roster{Version: r.roster.Version, Models: models})
					r.Settle(b.Context())
				}
			}
		})
	}
}

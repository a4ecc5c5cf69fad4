package system

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/test/rig"
)

func (y *yard) gc(args ...string) api.Collected {
	y.t.Helper()
	collected := rig.Decode[[]api.Collected](y.t, y.Exits(0, append([]string{"gc", "-o", "json"}, args...)...).Stdout)
	if len(collected) != 1 {
		y.t.Fatalf("gc reported on %+v, want one store", collected)
	}
	slices.Sort(collected[0].Trees)
	return collected[0]
}

func (y *yard) tree(digest string) string {
	return filepath.Join(y.Dir, "data", "stores", "default", "trees", strings.TrimPrefix(digest, "sha256:"))
}

func (y *yard) hasTree(digest string) bool {
	_, err := os.Stat(y.tree(digest))
	return err == nil
}

func TestGCKeepsTheLastThreeReadyRevisions(t *testing.T) {
	t.Parallel()
	y := newYard(t, "--retry-for", "0s")
	var digests []string
	for _, answer := range []string{"one", "two", "three", "four", "five"} {
		digests = append(digests, y.apply(0, y.doc("iris", answer)).Models[0].Digest)
	}
	// A revision that was never Ready takes none of the three places, and keeps its own tree for a replay.
	broken := y.doc("iris", "six")
	broken.Spec.Command = []string{"/app/none"}
	digests = append(digests, y.apply(1, broken).Models[0].Digest)
	unused := slices.Sorted(slices.Values(digests[:2]))

	dry := y.gc("--dry-run")
	if !slices.Equal(dry.Trees, unused) || dry.Bytes == 0 || !y.hasTree(digests[0]) {
		t.Fatalf("the dry run reports %+v, want %v and nothing removed", dry, unused)
	}
	if done := y.gc("-A"); !slices.Equal(done.Trees, unused) || done.Bytes != dry.Bytes {
		t.Errorf("gc reports %+v after the dry run's %+v", done, dry)
	}
	for i, digest := range digests {
		if y.hasTree(digest) != (i >= 2) {
			t.Errorf("revision %d: its tree is there: %v", i+1, y.hasTree(digest))
		}
	}
	if again := y.gc(); len(again.Trees) != 0 || again.Bytes != 0 {
		t.Errorf("a second gc reports %+v", again)
	}

	y.origin.Set(rig.Off)
	rig.Answers(t, y.Outcome(0, "rollback", "iris", "--to", "3").URL, "three")
	y.Exits(1, "rollback", "iris", "--to", "1")
	y.origin.Set(rig.Healthy)
	rig.Answers(t, y.Outcome(0, "replay", "iris").URL, "one")
}

func TestASharedModelOutlivesOneOfItsServices(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	y.apply(0, y.doc("first", "shared"))
	other := y.apply(0, y.doc("second", "shared"))
	y.Exits(0, "delete", "first")
	if collected := y.gc(); len(collected.Trees) != 0 {
		t.Errorf("gc removed %+v", collected)
	}
	rig.Answers(t, y.apply(0, y.doc("first", "shared")).URL, "shared")
	rig.Answers(t, other.URL, "shared")
	if gets, _ := y.origin.Downloads(weightsPath("shared")); gets != 1 {
		t.Errorf("the model was downloaded %d times", gets)
	}

	y.Exits(0, "delete", "first")
	y.Exits(0, "delete", "second")
	if collected := y.gc(); len(collected.Trees) != 1 || collected.KeptBytes != 0 || y.hasTree(other.Models[0].Digest) {
		t.Errorf("with no service left, gc reports %+v", collected)
	}
}

func TestGCBesideARunningTransfer(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	// The new service finds one of its models in the store, unused, and must then wait for the other.
	orphan := y.apply(0, y.doc("old", "orphan")).Models[0].Digest
	y.Exits(0, "delete", "old")
	doc := y.doc("iris", "orphan")
	doc.Spec.Models = append(doc.Spec.Models, y.doc("iris", "slow").Spec.Models[0])
	doc.Spec.Models[1].Name = "slow"
	release := y.origin.Hold()
	y.submit(doc)
	y.awaitHeld(1)
	y.gc()
	release()

	status := y.AwaitPhase("iris", api.PhaseReady)
	rig.Answers(t, status.URL, "orphan")
	if gets, _ := y.origin.Downloads(weightsPath("slow")); gets != 1 || status.Models[0].Digest != orphan {
		t.Errorf("the transfer took %d downloads, and ended in %+v", gets, status.Models)
	}
}

func TestApplyingAgainSeedsWhatWasLost(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	doc := y.doc("iris", "first")
	digest := y.apply(0, doc).Models[0].Digest
	y.Stop()
	if err := os.Chmod(y.tree(digest), fs.ModePerm); err != nil {
		t.Fatal(err)
	}
	rig.WriteFile(t, filepath.Join(y.tree(digest), "junk"), "not of the model")
	y.Restart()
	y.AwaitPhase("iris", api.PhaseDegraded)

	rig.Answers(t, y.apply(0, doc).URL, "first")
	if _, err := os.Stat(filepath.Join(y.tree(digest), "junk")); err == nil {
		t.Error("the changed tree is served as it was")
	}
}

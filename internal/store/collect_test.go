package store_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store"
)

// publish makes a tree of files that hold their own names.
func publish(st *store.Store, names ...string) string {
	var model source.Listing
	for _, name := range names {
		model.Files = append(model.Files, add(st, name, name))
	}
	return must(st.Publish(model))
}

func keeping(trees ...string) func() ([]string, error) {
	return func() ([]string, error) { return trees, nil }
}

func sumOf(f source.File) string { return strings.TrimPrefix(f.Checksum, "sha256:") }

func contents(st *store.Store) (paths []string) {
	_ = filepath.WalkDir(st.Dir(), func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() && !strings.HasSuffix(path, ".lock") {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func partial(st *store.Store, name string, age time.Duration) {
	path := st.Partial(store.NewKey(name))
	for _, path := range []string{path, path + store.JournalSuffix} {
		must(0, os.WriteFile(path, []byte(name), 0o600))
		must(0, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
	}
}

func TestCollect(t *testing.T) {
	st := must(store.Open(t.TempDir()))
	kept := publish(st, "kept", "shared")
	must(0, st.Remember(store.NewKey("kept"), sumOf(add(st, "", "kept"))))
	partial(st, "young", time.Hour)
	partial(st, "claimed", 48*time.Hour)
	defer must(st.Claim(t.Context(), store.NewKey("claimed"), time.Hour, nil)).Release()
	needed := contents(st)

	unused := publish(st, "shared", "unused")
	must(0, st.Remember(store.NewKey("loose"), sumOf(add(st, "", "loose"))))
	partial(st, "old", 25*time.Hour)
	all := contents(st)

	want := api.Collected{Trees: []string{unused}, Files: 3, Bytes: int64(len("unused" + "loose" + "old")), KeptTrees: 1, KeptBytes: 10}
	for _, c := range []struct {
		dryRun bool
		left   []string
	}{{true, all}, {false, needed}} {
		want.DryRun = c.dryRun
		if got := must(st.Collect(t.Context(), keeping(kept), c.dryRun)); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
		if left := contents(st); !slices.Equal(left, c.left) {
			t.Errorf("dry run %t left %q, want %q", c.dryRun, left, c.left)
		}
	}
	if _, ok := st.Tree(kept); !ok {
		t.Error("the kept tree is harmed")
	}
}

func TestCollectRemovesNothingUnlessItKnowsWhatToKeep(t *testing.T) {
	st := must(store.Open(t.TempDir()))
	digest := publish(st, "a")
	for _, keep := range []func() ([]string, error){keeping(digest[:20]), func() ([]string, error) { return nil, errors.New("no record") }} {
		_, err := st.Collect(t.Context(), keep, false)
		if _, ok := st.Tree(digest); err == nil || !ok {
			t.Errorf("error %v, tree there: %t", err, ok)
		}
	}
}

func TestHoldKeepsWhatIsFoundOrAdded(t *testing.T) {
	st := must(store.Open(t.TempDir()))
	collector := must(store.Open(st.Dir()))
	foundTree, foundFile, ignored := publish(st, "a"), add(st, "", "b"), publish(st, "c")
	release := must(st.Hold(t.Context()))
	must(st.Hold(t.Context()))()
	st.Tree(foundTree)
	st.File(sumOf(foundFile), 1)
	add(st, "", "d")
	publish(st, "e")
	if got := must(collector.Collect(t.Context(), keeping(), false)); !slices.Equal(got.Trees, []string{ignored}) || got.Files != 1 {
		t.Errorf("under the hold: %+v", got)
	}
	release()
	if got := must(collector.Collect(t.Context(), keeping(), false)); len(got.Trees) != 2 || got.Files != 4 {
		t.Errorf("after it: %+v", got)
	}
}

func TestReleaseWhileTheRecordIsRead(t *testing.T) {
	st := must(store.Open(t.TempDir()))
	release := must(st.Hold(t.Context()))
	digest := publish(st, "a")
	// The record is read just before the holder writes to it and lets go.
	must(must(store.Open(st.Dir())).Collect(t.Context(), func() ([]string, error) { release(); return nil, nil }, false))
	if _, ok := st.Tree(digest); !ok {
		t.Error("the tree is gone")
	}
}

func TestHolderFindsNothingThatIsAboutToGo(t *testing.T) {
	st := must(store.Open(t.TempDir()))
	digest := publish(st, "a")
	ctx, cancel := context.WithCancel(t.Context())
	defer must(st.Hold(ctx))()
	cancel()
	must(must(store.Open(st.Dir())).Collect(t.Context(), func() ([]string, error) {
		if _, ok := st.Tree(digest); ok {
			t.Error("found a tree after the holds were read")
		}
		return nil, nil
	}, false))
}

func TestHoldOfADeadProcessKeepsNothing(t *testing.T) {
	st := must(store.Open(t.TempDir()))
	digest := publish(st, "a")
	must(0, os.WriteFile(st.Dir()+"/tmp/scratch-hold-dead", []byte(strings.TrimPrefix(digest, "sha256:")+"\n"), 0o644))
	must(0, os.WriteFile(st.Dir()+"/tmp/scratch-hold-dead.lock", nil, 0o644))
	if got := must(st.Collect(t.Context(), keeping(), false)); len(got.Trees) != 1 {
		t.Errorf("got %+v", got)
	}
}

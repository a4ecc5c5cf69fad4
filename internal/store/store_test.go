package store_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/internal/store/disk"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func add(st *store.Store, path, content string) source.File {
	claim := must(st.Scratch())
	defer claim.Release()
	size := must(disk.Write(claim.Path, strings.NewReader(content)))
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	must(st.Add(claim.Path, sum, size))
	return source.File{Path: path, Size: size, Checksum: "sha256:" + sum}
}

func TestTreesShareFilesAndAreReadableByAll(t *testing.T) {
	dir := t.TempDir() + "/stores/team"
	defer syscall.Umask(syscall.Umask(0o077))
	st := must(store.Open(dir))
	model := source.Listing{Files: []source.File{add(st, "a", "same"), add(st, "d/e/b", "same")}}
	digest, _ := model.ModelDigest()
	for _, unpublished := range []string{digest, "", "sha256:", "sha256:../files"} {
		if _, ok := st.Tree(unpublished); ok {
			t.Errorf("there is a tree %q", unpublished)
		}
	}
	tree, ok := st.Tree(must(st.Publish(model)))
	if !ok || !os.SameFile(must(os.Stat(tree+"/a")), must(os.Stat(tree+"/d/e/b"))) {
		t.Errorf("published: %t; its equal files should be one", ok)
	}
	_ = filepath.WalkDir(filepath.Dir(dir), func(path string, entry fs.DirEntry, _ error) error {
		if mode := must(entry.Info()).Mode(); mode != 0o444 && mode != fs.ModeDir|0o755 {
			t.Errorf("%s has mode %s", path, mode)
		}
		return nil
	})
	if left := must(os.ReadDir(dir + "/tmp")); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestPublishMendsATreeAndNeedsEveryFile(t *testing.T) {
	st := must(store.Open(t.TempDir()))
	model := source.Listing{Files: []source.File{add(st, "a", "1"), add(st, "b", "2")}}
	tree, _ := st.Tree(must(st.Publish(model)))
	os.Remove(tree + "/b")
	must(st.Publish(model))
	if got := string(must(os.ReadFile(tree + "/b"))); got != "2" {
		t.Errorf("b holds %q", got)
	}

	model.Files[1].Checksum = "sha256:" + strings.Repeat("0", 64)
	digest, _ := model.ModelDigest()
	_, err := st.Publish(model)
	if _, ok := st.Tree(digest); ok || err == nil {
		t.Errorf("without one of its files: published %t, error %v", ok, err)
	}
}

func TestRefusesANewerFormat(t *testing.T) {
	dir := t.TempDir()
	must(disk.Write(dir+"/format", strings.NewReader("2\n")))
	_, err := store.Open(dir)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.Unsupported, dir, "upgrade")
}

func TestOpenClearsOnlyTheScratchOfTheDead(t *testing.T) {
	st := must(store.Open(t.TempDir()))
	live := must(st.Scratch())
	defer live.Release()
	dead := st.Dir() + "/tmp/scratch-dead"
	partial := st.Partial(store.NewKey("k"))
	for _, path := range []string{live.Path, dead, dead + ".lock", partial, partial + ".lock"} {
		must(os.Create(path)).Close()
	}
	must(store.Open(st.Dir()))
	for path, want := range map[string]bool{live.Path: true, partial: true, dead: false} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestClaim(t *testing.T) {
	st, key := must(store.Open(t.TempDir())), store.NewKey("k")
	holder := must(st.Claim(t.Context(), key, time.Hour, nil))

	impatient := must(st.Claim(t.Context(), key, time.Millisecond, func() bool { return true }))
	defer impatient.Release()
	if impatient.Path == holder.Path {
		t.Error("two hold the same path")
	}

	ctx, cancel := context.WithCancel(t.Context())
	if _, err := st.Claim(ctx, key, time.Hour, func() bool { cancel(); return true }); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled wait: %v", err)
	}

	// The wait outlasts its patience several times over, but the holder advances.
	polls := 0
	next := must(st.Claim(t.Context(), key, 200*time.Millisecond, func() bool {
		if polls++; polls == 30 {
			holder.Release()
		} else {
			holder.Beat()
		}
		return true
	}))
	defer next.Release()
	if next.Path != holder.Path {
		t.Errorf("gave up on a live holder after %d polls", polls)
	}
}

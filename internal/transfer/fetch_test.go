package transfer_test

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/internal/transfer"
)

var small = files{"a": "same", "d/b": "same", "d/e/empty": ""}

// packed is a tar of small, in which d/b is a link.
func packed() []byte {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	must(0, w.WriteHeader(&tar.Header{Name: "a", Size: 4}))
	must(w.Write([]byte("same")))
	must(0, w.WriteHeader(&tar.Header{Name: "d/b", Typeflag: tar.TypeSymlink, Linkname: "../a"}))
	must(0, w.WriteHeader(&tar.Header{Name: "d/e/empty"}))
	w.Close()
	return buf.Bytes()
}

func TestFetchLeavesTheModelAndNothingElse(t *testing.T) {
	plain, archive := pin(t, "file://"+write(t.TempDir(), small)), pin(t, serve(t, packed(), versioned).uri)
	archive.Unpack = true
	digest, _ := plain.Listing.ModelDigest()
	defer syscall.Umask(syscall.Umask(0o077))
	for _, st := range []*store.Store{nil, newStore(t)} {
		for _, req := range []transfer.Request{plain, archive} {
			dir := t.TempDir() + "/new/dir"
			for run := range 2 {
				got := must(engine().Fetch(t.Context(), req, dir, st))
				refetched := run == 1 && got.Fetched > 0 && (st != nil || !req.Unpack)
				if got.Digest != digest || got.Files != 3 || got.Bytes != 8 || refetched {
					t.Errorf("store %t, unpack %t, run %d: %+v", st != nil, req.Unpack, run, got)
				}
				wantFiles(t, dir, small)
			}
			_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
				if mode := must(entry.Info()).Mode(); mode != 0o444 && mode != fs.ModeDir|0o755 {
					t.Errorf("%s has mode %s", path, mode)
				}
				return nil
			})
		}
	}
}

func TestSeedUnpacks(t *testing.T) {
	st, req, e := newStore(t), pin(t, serve(t, packed(), versioned).uri), engine()
	req.Unpack, req.SHA256 = true, sum(packed())
	first := must(e.Seed(t.Context(), st, req))
	wantTree(t, st, first, small)

	e.Log = func(line string) { t.Errorf("the second time: %s", line) }
	first.Fetched = 0
	if second := must(e.Seed(t.Context(), st, req)); second != first {
		t.Errorf("got %+v, then %+v", first, second)
	}
	tree, _ := st.Tree(first.Digest)
	os.Remove(tree + "/a")
	wantTree(t, st, must(engine().Seed(t.Context(), st, req)), small)

	req.Digest = sum(nil)
	_, err := e.Seed(t.Context(), st, req)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.ChecksumMismatch, first.Digest)
}

func TestFetchRefusesOtherFiles(t *testing.T) {
	plain, archive := pin(t, "file://"+write(t.TempDir(), small)), pin(t, serve(t, packed(), versioned).uri)
	archive.Unpack = true
	for _, own := range []files{{"a": "old", "notes.txt": "mine"}, {"d/e/notes.txt": "mine"}, {"a/b": "mine"}, {"d": "mine"}} {
		dir := write(t.TempDir(), own)
		_, err := engine().Fetch(t.Context(), plain, dir, nil)
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidRequest, dir, "empty directory")
		_, err = engine().Fetch(t.Context(), archive, dir, nil)
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidRequest, dir, "empty directory")
		wantFiles(t, dir, own)
	}

	dir, outside := t.TempDir(), t.TempDir()
	must(0, os.Symlink(outside, dir+"/d"))
	_, err := engine().Fetch(t.Context(), plain, dir, nil)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidRequest)
	wantFiles(t, outside, nil)
}

func TestFetchReplacesItsOwnPathsOnlyOnSuccess(t *testing.T) {
	stale := files{"m.bin": string(sourcetest.Bytes(2, size))}
	dir, req := write(t.TempDir(), stale), pin(t, serve(t, weights, versioned).uri)
	req.Digest = sum(nil)
	_, err := engine().Fetch(t.Context(), req, dir, nil)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.ChecksumMismatch)
	wantFiles(t, dir, stale)

	req.Digest, req.SHA256 = "", sum(weights)
	must(engine().Fetch(t.Context(), req, dir, nil))
	wantFiles(t, dir, model)
}

func TestFetchNoticesADamagedStore(t *testing.T) {
	st, req := newStore(t), pin(t, "file://"+write(t.TempDir(), files{"a": "good"}))
	must(engine().Seed(t.Context(), st, req))
	path, _ := st.File(sum([]byte("good")), 4)
	// Like a fault of the disk, this leaves the size and the time as they were.
	sealedAt := must(os.Stat(path)).ModTime()
	write(filepath.Dir(path), files{filepath.Base(path): "evil"})
	must(0, os.Chtimes(path, sealedAt, sealedAt))
	dir := t.TempDir()
	_, err := engine().Fetch(t.Context(), req, dir, st)
	sourcetest.WantFault(t, err, fault.KindTransient, fault.ChecksumMismatch)
	must(engine().Fetch(t.Context(), req, dir, st))
	wantFiles(t, dir, files{"a": "good"})
}

package transfer_test

import (
	"crypto/md5"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/internal/transfer"
)

func collect(t *testing.T, st *store.Store, keep ...string) api.Collected {
	return must(st.Collect(t.Context(), func() ([]string, error) { return keep, nil }, false))
}

func overwrite(path, text string) {
	must(0, os.Chmod(path, 0o644))
	f := must(os.OpenFile(path, os.O_WRONLY, 0))
	defer f.Close()
	must(f.WriteString(text))
}

func TestSeedMendsWhatAServerChanged(t *testing.T) {
	content := files{"a": "good", "d/b": "other"}
	for name, c := range map[string]struct {
		change  func(tree string)
		fetched int64
	}{
		"wrote a file":         {func(tree string) { write(tree, files{"d/__pycache__/x": "1", "lock": ""}) }, 0},
		"made a directory":     {func(tree string) { must(0, os.Mkdir(tree+"/e", 0o755)) }, 0},
		"removed a directory":  {func(tree string) { must(0, os.RemoveAll(tree+"/d")) }, 0},
		"replaced a file":      {func(tree string) { write(tree, files{"a": "evil"}) }, 0},
		"touched a file":       {func(tree string) { must(0, os.Chtimes(tree+"/a", time.Now(), time.Now())) }, 0},
		"changed one in place": {func(tree string) { overwrite(tree+"/a", "evil") }, 4},
		"swapped file and directory": {func(tree string) {
			must(0, os.Remove(tree+"/a"))
			must(0, os.Rename(tree+"/d", tree+"/a"))
			must(0, os.Symlink("a", tree+"/d"))
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			st, e := newStore(t), transfer.Engine{Source: opener(content.open)}
			first := must(e.Seed(t.Context(), st, content.request()))
			if known, ok := transfer.Known(st, first.Digest); !ok || known.Digest != first.Digest || known.Files != 2 || known.Bytes != 9 {
				t.Errorf("known: %+v", known)
			}
			tree, _ := st.Tree(first.Digest)
			// Like a mount, this stays with the directory whatever its name leads to.
			mounted := must(os.OpenRoot(tree))
			defer mounted.Close()
			open := must(mounted.Open("d/b"))
			defer open.Close()

			c.change(tree)
			if _, ok := transfer.Known(st, first.Digest); ok {
				t.Error("the changed tree passes")
			}
			second := must(e.Seed(t.Context(), st, content.request()))
			wantTree(t, st, second, content)
			if second.Fetched != c.fetched {
				t.Errorf("fetched %d bytes, want %d", second.Fetched, c.fetched)
			}
			if got := string(must(mounted.ReadFile("a"))) + " " + string(must(io.ReadAll(open))); got != "good other" {
				t.Errorf("the running server reads %q", got)
			}
		})
	}
}

func TestAChangedFileSpoilsNoNewTree(t *testing.T) {
	one, two := files{"a": "good"}, files{"a": "good", "b": "more"}
	st, e := newStore(t), transfer.Engine{Source: opener(two.open)}
	first := must(e.Seed(t.Context(), st, one.request()))
	tree, _ := st.Tree(first.Digest)
	overwrite(tree+"/a", "evil")
	wantTree(t, st, must(e.Seed(t.Context(), st, two.request())), two)
	if _, ok := st.Tree(first.Digest); ok {
		t.Error("the changed tree passes")
	}
}

func TestWeakChecksumsFindNothingInTheStore(t *testing.T) {
	// The two have the same CRC-32. For MD5 the second listing only claims the first's.
	const first, second = "plumless", "buckeroo"
	request := func(uri, version, checksum string) transfer.Request {
		return transfer.Request{URI: uri, Listing: source.Listing{Files: []source.File{{Path: "m", Size: 8, Version: version, Checksum: checksum}}}}
	}
	crc, md := fmt.Sprintf("crc32:%08x", crc32.ChecksumIEEE([]byte(first))), fmt.Sprintf("md5:%x", md5.Sum([]byte(first)))
	for _, c := range []struct{ version, laterURI, laterVersion string }{{"1", "test://b", "1"}, {"1", "test://a", "2"}, {"", "test://a", ""}} {
		st, content := newStore(t), files{"m": first}
		e := transfer.Engine{Source: opener(content.open)}
		must(e.Seed(t.Context(), st, request("test://a", c.version, crc)))
		must(e.Seed(t.Context(), st, request("test://a", c.version, md)))
		content["m"] = second
		wantTree(t, st, must(e.Seed(t.Context(), st, request(c.laterURI, c.laterVersion, crc))), content)
		_, err := e.Seed(t.Context(), st, request(c.laterURI, c.laterVersion, md))
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.ChecksumMismatch)
	}
}

func TestSharedModelOutlivesOneOfItsServices(t *testing.T) {
	archive := files{"m.tar": string(packed())}
	unpack := archive.request()
	unpack.Unpack = true
	for _, c := range []struct {
		origin files
		req    transfer.Request
	}{{small, small.request()}, {archive, unpack}} {
		st, e := newStore(t), transfer.Engine{Source: opener(c.origin.open)}
		shared := must(e.Seed(t.Context(), st, c.req))
		own := must(engine().Seed(t.Context(), st, pin(t, "file://"+write(t.TempDir(), files{"a": "same", "own": "1"}))))
		if got := collect(t, st, shared.Digest); !slices.Equal(got.Trees, []string{own.Digest}) {
			t.Errorf("collected %+v", got)
		}
		wantTree(t, st, shared, small)
		if stored := transfer.Stored(st, c.req); stored != c.req.Listing.Bytes() {
			t.Errorf("%d bytes are stored", stored)
		}
		if again := must(e.Seed(t.Context(), st, c.req)); again.Fetched != 0 || again.Digest != shared.Digest {
			t.Errorf("made again: %+v", again)
		}
	}
}

func TestAnotherNamespacesCopyDoesNotHelp(t *testing.T) {
	o := serve(t, weights, headers{"X-Checksum-Sha256": sum(weights)}, send(weights), status(403, ""))
	must(engine().Seed(t.Context(), newStore(t), pin(t, o.uri)))
	_, err := engine().Seed(t.Context(), newStore(t), pin(t, o.uri))
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceDenied)
}

func TestSeedingRacesCollection(t *testing.T) {
	st, e := newStore(t), transfer.Engine{Source: opener(small.open)}
	var recorded sync.Map
	var wg sync.WaitGroup
	done := make(chan struct{})
	wg.Go(func() {
		for collector := must(store.Open(st.Dir())); ; {
			must(collector.Collect(t.Context(), func() (trees []string, _ error) {
				recorded.Range(func(digest, _ any) bool { trees = append(trees, digest.(string)); return true })
				return trees, nil
			}, false))
			select {
			case <-done:
				return
			case <-time.After(2 * time.Millisecond):
			}
		}
	})
	defer wg.Wait()
	defer close(done)
	for range 15 {
		release := must(st.Hold(t.Context()))
		result := must(e.Seed(t.Context(), st, small.request()))
		recorded.Store(result.Digest, true)
		release()
		wantTree(t, st, result, small)
		recorded.Clear()
	}
}

func TestLayersAreAssembledOnce(t *testing.T) {
	image := files{"layer-1": string(packed()), "note": "plain"}
	req := image.request()
	req.Listing.Layers, req.Listing.Files[0].Layer = &source.Layers{}, true
	want := files{"a": "same", "d/b": "same", "d/e/empty": "", "note": "plain"}
	st, e := newStore(t), transfer.Engine{Source: opener(image.open)}
	first := must(e.Seed(t.Context(), st, req))
	wantTree(t, st, first, want)
	for _, with := range []*store.Store{nil, st} {
		dir := t.TempDir()
		must(e.Fetch(t.Context(), req, dir, with))
		wantFiles(t, dir, want)
	}

	narrow := req
	narrow.Listing.Layers = &source.Layers{Exclude: []string{"d"}}
	wantTree(t, st, must(e.Seed(t.Context(), st, narrow)), files{"a": "same", "note": "plain"})

	e.Log = func(line string) { t.Errorf("the second time: %s", line) }
	req.URI = "test://elsewhere"
	wantTree(t, st, must(e.Seed(t.Context(), st, req)), want)
	collect(t, st, first.Digest)
	if again := must(e.Seed(t.Context(), st, req)); again.Fetched != 0 || again.Digest != first.Digest {
		t.Errorf("after a collection: %+v", again)
	}
}

func TestSeededUnderAStrictUmask(t *testing.T) {
	dir := t.TempDir() + "/store"
	defer syscall.Umask(syscall.Umask(0o077))
	must(transfer.Engine{Source: opener(small.open)}.Seed(t.Context(), must(store.Open(dir)), small.request()))
	must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if mode := must(entry.Info()).Mode(); mode != 0o444 && mode != fs.ModeDir|0o755 && entry.Name() != "collect.lock" {
			t.Errorf("%s has mode %s", path, mode)
		}
		return nil
	}))
}

package transfer_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/internal/transfer"
)

// TestMain doubles as the process that the tests below kill and pause.
func TestMain(m *testing.M) {
	mode, uri, dir := os.Getenv("TRANSFER_MODE"), os.Getenv("TRANSFER_URI"), os.Getenv("TRANSFER_DIR")
	if mode == "" {
		os.Exit(m.Run())
	}
	ctx, e := context.Background(), engine()
	e.IdleTimeout = time.Hour
	if strings.Contains(uri, "?ranges") {
		e.RangeBytes = rangeBytes
	}
	req := transfer.Request{URI: uri, Listing: must(e.Resolve(ctx, uri))}
	if mode == "seed" {
		must(e.Seed(ctx, must(store.Open(dir)), req))
		return
	}
	// From inside, since the user that root becomes may not be able to reach it.
	must(0, os.Chdir(dir))
	if mode == "unprivileged fetch" && os.Getuid() == 0 {
		must(0, syscall.Setuid(65534))
	}
	must(e.Fetch(ctx, req, ".", nil))
}

func start(t *testing.T, mode, uri, dir string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()))
	cmd.Env = append(os.Environ(), "TRANSFER_MODE="+mode, "TRANSFER_URI="+uri, "TRANSFER_DIR="+dir)
	cmd.Stderr = os.Stderr
	must(0, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd
}

func awaitHalf(t *testing.T, dir string) {
	testkit.Eventually(t, "half of the file is on disk", func() error {
		if found := transfer.Written(dir); found != half {
			return fmt.Errorf("found %d bytes", found)
		}
		return nil
	})
}

func TestKilledHalfWay(t *testing.T) {
	for name, c := range map[string]struct {
		headers headers
		then    http.HandlerFunc
		fetched int64
	}{
		"versioned":     {versioned, send(weights), half},
		"ignores Range": {versioned, upTo(size, end), half},
		"unversioned":   {nil, send(weights), size},
	} {
		for _, mode := range []string{"seed", "fetch"} {
			t.Run(name+" "+mode, func(t *testing.T) {
				dir, o := t.TempDir(), serve(t, weights, c.headers, upTo(half, hang), c.then)
				child := start(t, mode, o.uri, dir)
				awaitHalf(t, dir)
				if mode == "fetch" {
					_, err := engine().Fetch(t.Context(), pin(t, o.uri), dir, nil)
					sourcetest.WantFault(t, err, fault.KindTransient, fault.Unavailable, "another fetch")
				}
				must(0, child.Process.Kill())
				_ = child.Wait()
				for _, final := range []string{"m.bin", "files", "trees"} {
					if _, err := os.Stat(filepath.Join(dir, final)); err == nil {
						t.Errorf("%s exists already", final)
					}
				}

				var result transfer.Result
				if mode == "seed" {
					st := must(store.Open(dir))
					result = must(engine().Seed(t.Context(), st, pin(t, o.uri)))
					wantTree(t, st, result, model)
					wantFiles(t, dir+"/tmp", nil)
				} else {
					result = must(engine().Fetch(t.Context(), pin(t, o.uri), dir, nil))
					wantFiles(t, dir, model)
				}
				if result.Fetched != c.fetched {
					t.Errorf("fetched %d bytes, want %d", result.Fetched, c.fetched)
				}
			})
		}
	}
}

func TestKilledWithEveryRangeHalfDone(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(partial string)
		fetched   int64
	}{
		"killed": {func(string) {}, half},
		// The journal reached the disk and a page of the file did not. The origin has no checksum to tell.
		"a power cut loses a page": {func(partial string) {
			f := must(os.OpenFile(partial, os.O_WRONLY, 0))
			defer f.Close()
			must(f.WriteAt(make([]byte, 4096), 3*rangeBytes))
		}, half + rangeBytes/2},
		"a power cut loses the file's content": {func(partial string) { must(0, os.Truncate(partial, 0)) }, size},
		"a power cut garbles the journal": {func(partial string) {
			must(0, os.WriteFile(partial+store.JournalSuffix, weights[:999], 0o600))
		}, size},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var killed atomic.Bool
			st, o := newStore(t), serve(t, weights, versioned, times(100, func(w http.ResponseWriter, r *http.Request) {
				if !killed.Load() {
					w = &stalling{ResponseWriter: w, left: rangeBytes / 2, until: r.Context().Done()}
				}
				send(weights)(w, r)
			})...)
			child := start(t, "seed", o.uri+"?ranges", st.Dir())
			awaitHalf(t, st.Dir())
			must(0, child.Process.Kill())
			_ = child.Wait()
			killed.Store(true)
			wantFiles(t, st.Dir()+"/files", nil)
			c.meanwhile(must(filepath.Glob(st.Dir() + "/tmp/*.part"))[0])

			result := must(ranged().Seed(t.Context(), must(store.Open(st.Dir())), pin(t, o.uri+"?ranges")))
			wantTree(t, st, result, model)
			wantFiles(t, st.Dir()+"/tmp", nil)
			if result.Fetched != c.fetched {
				t.Errorf("fetched %d bytes, want %d", result.Fetched, c.fetched)
			}
		})
	}
}

// stalling sends the first bytes of an answer, and then nothing.
type stalling struct {
	http.ResponseWriter
	left  int
	until <-chan struct{}
}

func (s *stalling) Write(data []byte) (int, error) {
	n, err := s.ResponseWriter.Write(data[:min(len(data), s.left)])
	if s.left -= n; s.left == 0 {
		s.ResponseWriter.(http.Flusher).Flush()
		<-s.until
		err = http.ErrAbortHandler
	}
	return n, err
}

func TestCollectBesideATransferAndAfterItsDeath(t *testing.T) {
	t.Parallel()
	st, o := newStore(t), serve(t, weights, versioned, upTo(half, hang))
	child := start(t, "seed", o.uri, st.Dir())
	awaitHalf(t, st.Dir())
	during := collect(t, st)
	must(0, child.Process.Kill())
	_ = child.Wait()
	after := collect(t, st)
	if result := must(engine().Seed(t.Context(), st, pin(t, o.uri))); result.Fetched != half {
		t.Errorf("fetched %d bytes after collecting %+v and %+v", result.Fetched, during, after)
	}
}

func TestPausedHolderStopsNobodyAndHarmsNothing(t *testing.T) {
	t.Parallel()
	resumed := make(chan struct{})
	st, o := newStore(t), serve(t, weights, versioned, upTo(half, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-resumed:
			_, _ = w.Write(weights[half:])
		case <-r.Context().Done():
		}
	}))
	child := start(t, "seed", o.uri, st.Dir())
	awaitHalf(t, st.Dir())
	must(0, child.Process.Signal(syscall.SIGSTOP))

	e := engine()
	e.IdleTimeout = 500 * time.Millisecond
	result := must(e.Seed(t.Context(), st, pin(t, o.uri)))
	wantTree(t, st, result, model)

	must(0, child.Process.Signal(syscall.SIGCONT))
	close(resumed)
	if err := child.Wait(); err != nil {
		t.Errorf("the paused process: %v", err)
	}
	wantTree(t, st, result, model)
	wantFiles(t, st.Dir()+"/tmp", nil)
}

func TestFetchIntoAMountPointAsAnotherUser(t *testing.T) {
	parent := t.TempDir()
	dir := parent + "/mount"
	must(0, os.Mkdir(dir, 0o777))
	must(0, os.Chmod(dir, 0o777))
	must(0, os.Chmod(parent, 0o555))
	t.Cleanup(func() { _ = os.Chmod(parent, 0o755) })
	o := serve(t, weights, versioned)
	for range 2 {
		if err := start(t, "unprivileged fetch", o.uri, dir).Wait(); err != nil {
			t.Fatal(err)
		}
		wantFiles(t, dir, model)
	}
}

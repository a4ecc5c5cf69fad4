package transfer_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/internal/transfer"
)

const rangeBytes, ranges = size / 16, 16

// ranged is an engine to which weights is a large file.
func ranged() transfer.Engine {
	e := engine()
	e.RangeBytes = rangeBytes
	return e
}

// opener is a source for listings that a test makes up.
type opener func(ctx context.Context, f source.File, offset, length int64) (io.ReadCloser, error)

func (opener) Resolve(context.Context, string) (source.Listing, error) { return source.Listing{}, nil }

func (o opener) Open(ctx context.Context, _ string, f source.File, offset, length int64) (io.ReadCloser, error) {
	return o(ctx, f, offset, length)
}

func (f files) open(_ context.Context, file source.File, offset, length int64) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(f[file.Path][offset : offset+length])), nil
}

// request pins each file by a version alone.
func (f files) request() transfer.Request {
	var listing source.Listing
	for path, text := range f {
		listing.Files = append(listing.Files, source.File{Path: path, Size: int64(len(text)), Version: sum([]byte(text))[:8]})
	}
	return transfer.Request{URI: "test://m", Listing: listing.Sorted()}
}

type readFunc func([]byte) (int, error)

func (r readFunc) Read(p []byte) (int, error) { return r(p) }

type closeFunc struct {
	io.Reader
	close func()
}

func (c closeFunc) Close() error { c.close(); return nil }

func TestConnectionsAreSharedAmongFiles(t *testing.T) {
	const connections = 8
	for _, content := range []files{model, {"a": string(weights), "b": string(weights[1:]), "c": string(weights[2:]), "d": "small"}} {
		var open atomic.Int32
		full := make(chan struct{})
		fill := sync.OnceFunc(func() { close(full) })
		e := ranged()
		e.Connections = connections
		e.Source = opener(func(ctx context.Context, f source.File, offset, length int64) (io.ReadCloser, error) {
			if n := open.Add(1); n > connections {
				t.Errorf("%d ranges are open", n)
			} else if n == connections {
				fill()
			}
			body := must(content.open(ctx, f, offset, length))
			// Nothing flows until every connection is in use.
			return closeFunc{readFunc(func(p []byte) (int, error) { <-full; return body.Read(p) }), func() { open.Add(-1) }}, nil
		})
		st := newStore(t)
		result := must(e.Seed(t.Context(), st, content.request()))
		wantTree(t, st, result, content)
		if result.Fetched != result.Bytes {
			t.Errorf("got %+v", result)
		}
	}
}

func TestWhenAFileComesInOneStream(t *testing.T) {
	for name, c := range map[string]struct {
		headers headers
		answer  http.HandlerFunc
		gets    int
	}{
		"ranges":                   {versioned, send(weights), ranges},
		"the origin ignores Range": {versioned, upTo(size, end), 2},
		"no version or checksum":   {nil, send(weights), 1},
	} {
		o, dir := serve(t, weights, c.headers, times(100, c.answer)...), t.TempDir()
		result := must(ranged().Fetch(t.Context(), pin(t, o.uri), dir, nil))
		wantFiles(t, dir, model)
		if gets := o.gets(); len(gets) != c.gets || result.Fetched != size {
			t.Errorf("%s: fetched %d bytes by the ranges %q", name, result.Fetched, gets)
		}
	}
}

func TestOriginStopsServingRanges(t *testing.T) {
	o := serve(t, weights, versioned, append(times(3, send(weights)), times(100, upTo(size, end))...)...)
	dir := t.TempDir()
	must(ranged().Fetch(t.Context(), pin(t, o.uri), dir, nil))
	wantFiles(t, dir, model)
}

func TestSourceThatSkipsWithoutSayingSo(t *testing.T) {
	var skipped atomic.Int64
	e, dir := ranged(), t.TempDir()
	e.Source = opener(func(ctx context.Context, f source.File, offset, length int64) (io.ReadCloser, error) {
		body := must(model.open(ctx, f, offset, length))
		return io.NopCloser(readFunc(func(p []byte) (int, error) {
			if offset <= 0 {
				return body.Read(p)
			}
			offset -= 1024
			skipped.Add(1024)
			return 0, nil
		})), nil
	})
	must(e.Fetch(t.Context(), model.request(), dir, nil))
	wantFiles(t, dir, model)
	if skipped.Load() > 3*size {
		t.Errorf("the origin sent %d bytes for nothing", skipped.Load())
	}
}

func TestOneWrongByteInOneRange(t *testing.T) {
	wrong := bytes.Clone(weights)
	wrong[half]++
	st, o := newStore(t), serve(t, weights, headers{"X-Checksum-Sha256": sum(weights)}, times(4*ranges, send(wrong))...)
	_, err := ranged().Seed(t.Context(), st, pin(t, o.uri))
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.ChecksumMismatch, sum(weights), sum(wrong))
	wantFiles(t, st.Dir()+"/tmp", nil)
	wantTree(t, st, must(ranged().Seed(t.Context(), st, pin(t, o.uri))), model)
}

func TestRetriesRefetchNoFinishedFile(t *testing.T) {
	t.Parallel()
	content := files{"a": "finished", "b": string(weights)}
	var refusedAt time.Time
	var down atomic.Bool
	e := engine()
	e.Source = opener(func(ctx context.Context, f source.File, offset, length int64) (io.ReadCloser, error) {
		switch err := fault.Transient(fault.SourceUnavailable, "429"); {
		case f.Path == "b" && refusedAt.IsZero():
			refusedAt, err.After = time.Now(), 300*time.Millisecond
			return nil, err
		case f.Path == "b" && time.Since(refusedAt) < 300*time.Millisecond:
			t.Error("asked again before Retry-After")
		case f.Path == "b" && down.Load():
			return nil, io.ErrUnexpectedEOF
		}
		return content.open(ctx, f, offset, length)
	})
	st, dir := newStore(t), t.TempDir()
	down.Store(true)
	_, seedErr := e.Seed(t.Context(), st, content.request())
	_, fetchErr := e.Fetch(t.Context(), content.request(), dir, nil)
	sourcetest.WantFault(t, seedErr, fault.KindTransient, fault.SourceUnavailable)
	sourcetest.WantFault(t, fetchErr, fault.KindTransient, fault.SourceUnavailable)
	down.Store(false)
	seeded, fetched := must(e.Seed(t.Context(), st, content.request())), must(e.Fetch(t.Context(), content.request(), dir, nil))
	wantFiles(t, dir, content)
	if seeded.Fetched != size || fetched != seeded {
		t.Errorf("got %+v and %+v", seeded, fetched)
	}
}

func TestSmallFilesWaitUnsyncedAndAreCheckedAgain(t *testing.T) {
	content, down := files{"a": "kept", "b": "lost", "c": "late"}, true
	req, dir := content.request(), t.TempDir()
	for i, f := range req.Listing.Files {
		req.Listing.Files[i].Checksum = "sha256:" + sum([]byte(content[f.Path]))
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	holding := func(text string) (found string) {
		for _, path := range must(filepath.Glob(dir + "/.slipway-partial/*")) {
			if info, err := os.Stat(path); err == nil && info.Mode() == 0o444 && string(must(os.ReadFile(path))) == text {
				found = path
			}
		}
		return found
	}
	e := transfer.Engine{Source: opener(func(ctx context.Context, f source.File, offset, length int64) (io.ReadCloser, error) {
		if f.Path == "c" && down {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return content.open(ctx, f, offset, length)
	})}
	var first sync.WaitGroup
	first.Go(func() { _, _ = e.Fetch(ctx, req, dir, nil) })
	testkit.Eventually(t, "a and b are finished", func() error {
		if holding("kept") == "" || holding("lost") == "" {
			return os.ErrNotExist
		}
		return nil
	})
	cancel()
	first.Wait()
	overwrite(holding("lost"), "\x00\x00\x00\x00")
	down = false
	if result := must(e.Fetch(t.Context(), req, dir, nil)); result.Fetched != 8 {
		t.Errorf("got %+v", result)
	}
	wantFiles(t, dir, content)
}

func TestOriginTakesOneConnectionAtATime(t *testing.T) {
	t.Parallel()
	// The second range is refused more often than retries allow, while the first goes on.
	const refusals = 5
	var refused atomic.Int32
	step := make(chan struct{}, refusals)
	e, dir := engine(), t.TempDir()
	e.RangeBytes = half
	e.Source = opener(func(ctx context.Context, f source.File, offset, length int64) (io.ReadCloser, error) {
		body, steps := must(model.open(ctx, f, offset, length)), 0
		if offset == 0 {
			return io.NopCloser(readFunc(func(p []byte) (int, error) {
				if steps++; steps > refusals {
					return body.Read(p)
				}
				<-step
				return body.Read(p[:1])
			})), nil
		}
		if refused.Add(1) > refusals {
			return body, nil
		}
		step <- struct{}{}
		return nil, fault.Transient(fault.SourceUnavailable, "503")
	})
	must(e.Fetch(t.Context(), model.request(), dir, nil))
	wantFiles(t, dir, model)
}

func TestMemoryDoesNotGrowWithTheModel(t *testing.T) {
	e := engine()
	e.Connections, e.RangeBytes = 4, 1<<20
	e.Source = opener(func(_ context.Context, _ source.File, _, length int64) (io.ReadCloser, error) {
		return io.NopCloser(io.LimitReader(readFunc(func(p []byte) (int, error) { return len(p), nil }), length)), nil
	})
	for _, bytes := range []int64{8 << 20, 128 << 20} {
		req := transfer.Request{Listing: source.Listing{Files: []source.File{{Path: "m", Size: bytes, Version: "1"}}}}
		var peak uint64
		e.Progress = func(int64, int64) {
			var now runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&now)
			peak = max(peak, now.HeapAlloc)
		}
		e.Progress(0, 0)
		before := peak
		must(e.Seed(t.Context(), newStore(t), req))
		if peak-before > 6<<20 {
			t.Errorf("a model of %d bytes took %d bytes of memory", bytes, peak-before)
		}
	}
}

func TestManyFiles(t *testing.T) {
	content := files{}
	for i := range 300 {
		content[fmt.Sprintf("%d/f", i)] = fmt.Sprint(i % 200)
	}
	e, st, dir := engine(), newStore(t), t.TempDir()
	e.Source = opener(content.open)
	wantTree(t, st, must(e.Seed(t.Context(), st, content.request())), content)
	wantFiles(t, st.Dir()+"/tmp", nil)
	must(e.Fetch(t.Context(), content.request(), dir, nil))
	wantFiles(t, dir, content)
}

func TestResolveGivesUpOnASilentOrigin(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(hang))
	defer server.Close()
	e := engine()
	e.IdleTimeout = 20 * time.Millisecond
	_, err := e.Resolve(t.Context(), server.URL+"/m.bin?sig=MARKER")
	sourcetest.WantFault(t, err, fault.KindTransient, fault.SourceUnavailable, "/m.bin sent nothing for 20ms")
}

// pager is a source whose listing takes many answers.
type pager struct {
	opener
	pages int
}

func (p pager) Resolve(ctx context.Context, uri string) (source.Listing, error) {
	for range p.pages {
		resp, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, uri, nil)))
		if err != nil {
			return source.Listing{}, err
		}
		resp.Body.Close()
	}
	return source.Listing{}, nil
}

func TestResolveOutlastsTheIdleTimeoutWhileAnswersCome(t *testing.T) {
	t.Parallel()
	const idle, pages = 2 * time.Second, 50
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-time.After(idle / (pages - 5)) }))
	defer server.Close()
	if _, err := (transfer.Engine{Source: pager{pages: pages}, IdleTimeout: idle}).Resolve(t.Context(), server.URL); err != nil {
		t.Error(err)
	}
}

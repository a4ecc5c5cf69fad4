package transfer_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/file"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/internal/source/web"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/internal/transfer"
)

const size, half = 2 << 20, 1 << 20

var weights = sourcetest.Bytes(1, size)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func engine() transfer.Engine {
	return transfer.Engine{Source: source.Set{"http": web.New(netguard.Open().Transport(), source.Credentials{}), "file": file.New([]string{"/"}, 0)}}
}

func pin(t *testing.T, uri string) transfer.Request {
	return transfer.Request{URI: uri, Listing: must(engine().Source.Resolve(t.Context(), uri))}
}

func newStore(t *testing.T) *store.Store { return must(store.Open(t.TempDir())) }

// origin serves one file, and answers its first GETs from a script.
type origin struct {
	uri string

	mu     sync.Mutex
	ranges []string
}

type headers map[string]string

var versioned = headers{"ETag": `"v1"`}

func serve(t *testing.T, data []byte, h headers, script ...http.HandlerFunc) *origin {
	o := &origin{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for key, value := range h {
			w.Header().Set(key, value)
		}
		answer := send(data)
		if r.Method == http.MethodGet {
			o.mu.Lock()
			if len(o.ranges) < len(script) {
				answer = script[len(o.ranges)]
			}
			o.ranges = append(o.ranges, r.Header.Get("Range"))
			o.mu.Unlock()
		}
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	o.uri = server.URL + "/m.bin"
	return o
}

// gets returns the Range of each GET so far.
func (o *origin) gets() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.ranges)
}

func (o *origin) wantGets(t *testing.T, want ...string) {
	t.Helper()
	if got := o.gets(); !slices.Equal(got, want) {
		t.Errorf("the origin was asked for the ranges %q, want %q", got, want)
	}
}

func from(offset int) string { return fmt.Sprintf("bytes=%d-%d", offset, size-1) }

func send(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

// upTo ignores Range, sends the first n bytes of weights, and goes on with then.
func upTo(n int, then http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(size))
		_, _ = w.Write(weights[:n])
		w.(http.Flusher).Flush()
		then(w, r)
	}
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
func reset(http.ResponseWriter, *http.Request)    { panic(http.ErrAbortHandler) }
func end(http.ResponseWriter, *http.Request)      {}

func status(code int, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(code)
	}
}

func times(n int, answer http.HandlerFunc) []http.HandlerFunc {
	return slices.Repeat([]http.HandlerFunc{answer}, n)
}

type files map[string]string

func write(dir string, content files) string {
	for name, text := range content {
		path := filepath.Join(dir, name)
		must(0, os.MkdirAll(filepath.Dir(path), 0o755))
		os.Remove(path)
		must(0, os.WriteFile(path, []byte(text), 0o644))
	}
	return dir
}

// wantFiles checks that dir holds these files, and no other file or empty directory.
func wantFiles(t *testing.T, dir string, want files) {
	t.Helper()
	got := files{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch path := filepath.Join(dir, name); {
		case err != nil:
		case !entry.IsDir():
			got[name] = string(must(os.ReadFile(path)))
		case name != "." && len(must(os.ReadDir(path))) == 0:
			got[name+"/"] = ""
		}
		return nil
	})
	if !maps.Equal(got, want) {
		t.Errorf("%s holds %.20q, want %.20q", dir, got, want)
	}
}

func wantTree(t *testing.T, st *store.Store, result transfer.Result, want files) {
	t.Helper()
	dir, ok := st.Tree(result.Digest)
	if !ok {
		t.Fatalf("%+v is not published", result)
	}
	wantFiles(t, dir, want)
}

var model = files{"m.bin": string(weights)}

//go:build e2e && linux

package faults

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/test/faults/promises"
)

const weightsSize = 64 << 10

// ailment is how a web server fails.
type ailment int32

const (
	well ailment = iota
	dropping
	refusing
	throttling
	silent
	// The rest spoil the answer, so the server has done its work.
	cutting
	corrupting
)

// ailing makes a handler fail on demand.
type ailing struct {
	next    http.Handler
	ailment atomic.Int32
	// met counts the requests that an ailment has met.
	met atomic.Int64
}

func (a *ailing) set(now ailment) (heal func()) {
	a.ailment.Store(int32(now))
	return func() { a.ailment.Store(int32(well)) }
}

func (a *ailing) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	now := ailment(a.ailment.Load())
	if now != well {
		a.met.Add(1)
	}
	switch now {
	case dropping:
		panic(http.ErrAbortHandler)
	case refusing:
		// A careless origin quotes the request, signature and all.
		http.Error(w, "cannot serve "+r.URL.String(), http.StatusServiceUnavailable)
	case throttling:
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	case silent:
		<-r.Context().Done()
	case cutting:
		a.next.ServeHTTP(spoiler{w, func(p []byte) []byte { return p[:len(p)/2] }}, r)
		panic(http.ErrAbortHandler)
	case corrupting:
		a.next.ServeHTTP(spoiler{w, func(p []byte) []byte { return append([]byte{^p[0]}, p[1:]...) }}, r)
	default:
		a.next.ServeHTTP(w, r)
	}
}

type spoiler struct {
	http.ResponseWriter
	spoil func([]byte) []byte
}

func (s spoiler) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	spoilt := s.spoil(p)
	n, err := s.ResponseWriter.Write(spoilt)
	if len(spoilt) < len(p) {
		_ = http.NewResponseController(s.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

func serve(t testing.TB, host string, handler http.Handler) (address string) {
	listener := must(net.Listen("tcp", net.JoinHostPort(host, "0")))
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // it returns only when closed
	t.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}

// origin serves code to anyone. For weights it wants a token, and then sends the client on to a signed URL.
type origin struct {
	ailing
	address string
	journal *journal
	// replica is the program that all code holds.
	replica []byte

	mu    sync.Mutex
	files map[string]file
}

type file struct {
	content []byte
	// download is what a request for it counts as, if Slipway is to keep it.
	download *promises.Download
}

func newOrigin(t testing.TB, host string, journal *journal, replica []byte) *origin {
	o := &origin{journal: journal, replica: replica, files: map[string]file{}}
	o.next = http.HandlerFunc(o.answer)
	o.address = serve(t, host, o)
	return o
}

func (o *origin) url(path string) string { return "http://" + o.address + path }

func (o *origin) codeURL(code string) string { return o.url("/code/" + code + ".tar") }

// publish puts the weights of that name at a URL, unless they are there.
func (o *origin) publish(url, name, namespace string, kept bool) {
	content := make([]byte, weightsSize)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(name))).Read(content) // it cannot fail
	path, digest := strings.TrimPrefix(url, o.url("")), fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(nil, "%x  weights.bin\n", sha256.Sum256(content))))
	o.mu.Lock()
	defer o.mu.Unlock()
	if bytes.Equal(o.files[path].content, content) {
		return
	}
	f := file{content: content}
	if kept {
		f.download = &promises.Download{Namespace: namespace, Digest: digest}
	}
	o.files[path] = f
	o.journal.write(func(h *promises.History) {
		h.Versions = append(h.Versions, promises.Version{URL: url, Digest: digest, From: time.Now()})
	})
}

func (o *origin) archive(code string) []byte {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for i, content := range [][]byte{[]byte(code), o.replica} {
		must(0, archive.WriteHeader(&tar.Header{Name: []string{"code.txt", "replica"}[i], Mode: 0o755, Size: int64(len(content))}))
		must(archive.Write(content))
	}
	must(0, archive.Close())
	return slices.Clip(packed.Bytes())
}

func (o *origin) answer(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	f := o.files[r.URL.Path]
	o.mu.Unlock()
	switch code, isCode := strings.CutPrefix(r.URL.Path, "/code/"); {
	case isCode:
		f.content = o.archive(strings.TrimSuffix(code, ".tar"))
	case r.URL.Query().Get("signature") == secrets[urlSignature]:
	case r.Header.Get("Authorization") == "Bearer "+secrets[originToken]:
		w.Header().Set("Location", r.URL.Path+"?signature="+secrets[urlSignature])
		w.WriteHeader(http.StatusTemporaryRedirect)
		return
	default:
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	if f.content == nil {
		http.Error(w, "there is no "+r.URL.String(), http.StatusNotFound)
		return
	}
	if f.download != nil && r.Method == http.MethodGet && r.Header.Get("Range") != "bytes=0-0" {
		download := *f.download
		download.Began = time.Now()
		o.journal.write(func(h *promises.History) { h.Downloads = append(h.Downloads, download) })
	}
	sum := fmt.Sprintf("%x", sha256.Sum256(f.content))
	w.Header().Set("ETag", `"`+sum+`"`)
	w.Header().Set("X-Checksum-Sha256", sum)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(f.content))
}

// Package buckettest holds what the stand-ins for object stores share: objects
// with versions, a server on loopback, and faults.
package buckettest

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/source"
)

// Object is a version of an object.
type Object[Meta any] struct {
	Key  string
	Data []byte
	// Version is unique in its server.
	Version int64
	Meta    Meta
}

// Options are a stand-in's.
type Options struct {
	// Public lets anyone list and read; PublicObjects only read.
	Public, PublicObjects bool
	// Versioned keeps what is overwritten or removed.
	Versioned bool
	// PageSize is the most objects in a page of a list. The default is 1,000.
	PageSize int
}

// Server has one bucket. Meta is what its protocol keeps beside an object's bytes.
type Server[Meta any] struct {
	URL string
	Options
	faults

	requests, sent atomic.Int64
	mu             sync.Mutex
	latest         int64
	current        map[string]Object[Meta]
	versions       map[int64]Object[Meta]
}

// Start serves a protocol on loopback until the test ends.
func (s *Server[Meta]) Start(t testing.TB, o Options, protocol http.HandlerFunc) {
	if o.PageSize == 0 {
		o.PageSize = 1000
	}
	s.Options, s.current, s.versions = o, map[string]Object[Meta]{}, map[int64]Object[Meta]{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		s.apply(&s.anywhere, w, r, protocol)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
}

// Requests counts all so far.
func (s *Server[Meta]) Requests() int64 { return s.requests.Load() }

// BytesSent counts the bytes of objects that were sent so far.
func (s *Server[Meta]) BytesSent() int64 { return s.sent.Load() }

// Store makes or replaces an object.
func (s *Server[Meta]) Store(key string, data []byte, meta Meta) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(key)
	s.latest++
	o := Object[Meta]{Key: key, Data: data, Version: s.latest, Meta: meta}
	s.current[key], s.versions[o.Version] = o, o
}

// Remove deletes an object.
func (s *Server[Meta]) Remove(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(key)
}

func (s *Server[Meta]) remove(key string) {
	if !s.Versioned {
		delete(s.versions, s.current[key].Version)
	}
	delete(s.current, key)
}

// Expire deletes every version that is not current, as a lifecycle rule would.
func (s *Server[Meta]) Expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.versions, func(version int64, o Object[Meta]) bool { return s.current[o.Key].Version != version })
}

// Find returns a version of an object, or its current one for "".
func (s *Server[Meta]) Find(key, version string) (Object[Meta], bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o, ok := s.current[key]
	if version != "" {
		number, _ := strconv.ParseInt(version, 10, 64)
		o, ok = s.versions[number]
	}
	return o, ok && o.Key == key
}

// Page lists the keys that have a prefix and sort after another. next is empty on the last page.
func (s *Server[Meta]) Page(prefix, after string) (page []Object[Meta], next string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(s.current)) {
		if strings.HasPrefix(key, prefix) && key > after {
			if len(page) == s.PageSize {
				return page, page[len(page)-1].Key
			}
			page = append(page, s.current[key])
		}
	}
	return page, ""
}

// Send answers with an object's bytes, as far as Range and If-Match say.
func (s *Server[Meta]) Send(w http.ResponseWriter, r *http.Request, data []byte) {
	w.Header().Set("Content-Type", "application/octet-stream")
	send := func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(counter{w, &s.sent}, r, "", time.Time{}, bytes.NewReader(data))
	}
	if r.Method == http.MethodHead {
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		send(w, r)
		return
	}
	s.apply(&s.downloads, w, r, send)
}

type counter struct {
	http.ResponseWriter
	sent *atomic.Int64
}

func (c counter) Write(p []byte) (int, error) {
	c.sent.Add(int64(len(p)))
	return c.ResponseWriter.Write(p)
}

// Transport connects to loopback addresses only, so that no test can reach a cloud.
func Transport(t testing.TB) *http.Transport {
	transport := &http.Transport{MaxIdleConnsPerHost: 32, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if host, _, _ := net.SplitHostPort(address); !net.ParseIP(host).IsLoopback() {
			t.Errorf("tried to connect to %s", address)
			return nil, fmt.Errorf("%s is not loopback", address)
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
	t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// Sum returns a hash that source.NewHash knows, in base64.
func Sum(algorithm string, data []byte) string {
	h := source.NewHash(algorithm, int64(len(data)))
	h.Write(data)
	return base64.StdEncoding.EncodeToString(h.Sum(nil))
}

// Offline returns a transport that connects to nothing: it notes each request, and refuses it with a 403.
func Offline(t testing.TB) (*http.Transport, *[]*http.Request) {
	transport, r := Transport(t), &recorder{}
	transport.RegisterProtocol("http", r)
	transport.RegisterProtocol("https", r)
	return transport, &r.seen
}

type recorder struct{ seen []*http.Request }

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	r.seen = append(r.seen, req)
	return &http.Response{StatusCode: http.StatusForbidden, Header: http.Header{}, Body: http.NoBody, Request: req}, nil
}

// File writes one that lasts as long as the test, and returns its path.
func File(t testing.TB, content string) string {
	name := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

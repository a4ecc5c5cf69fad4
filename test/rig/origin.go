package rig

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"
)

// Origin is a web server of model files that a test can break.
type Origin struct {
	// URL has no final slash.
	URL string

	mu        sync.Mutex
	files     map[string][]byte
	fault     OriginFault
	gate      chan struct{}
	downloads map[string]int
	sent      map[string]int
	held      int
}

// OriginFault is a way for an [Origin] to fail.
type OriginFault int

// The faults.
const (
	Healthy OriginFault = iota
	// Off drops every connection.
	Off
	// DownloadsFail lets files be pinned, and answers 503 for their bytes.
	DownloadsFail
)

// StartOrigin listens on a free port of host, one of this machine's addresses.
func StartOrigin(t testing.TB, host string) *Origin {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Fatal(err)
	}
	o := &Origin{URL: "http://" + listener.Addr().String(), files: map[string][]byte{}, downloads: map[string]int{}, sent: map[string]int{}}
	server := &http.Server{Handler: o, ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // it returns only when closed
	t.Cleanup(func() { _ = server.Close() })
	return o
}

// Put serves content at a path such as "/v1/weights.json", and returns its URL.
func (o *Origin) Put(path string, content []byte) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.files[path] = content
	return o.URL + path
}

// Set breaks or mends the origin.
func (o *Origin) Set(fault OriginFault) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.fault = fault
}

// Hold stops each download halfway, until release is called.
func (o *Origin) Hold() (release func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.gate = make(chan struct{})
	gate := o.gate
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.gate = nil
		close(gate)
	}
}

// Held counts the downloads that are stopped halfway now.
func (o *Origin) Held() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.held
}

// Downloads counts the GETs of a path that were served, and the bytes sent for them.
func (o *Origin) Downloads(path string) (gets, bytes int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.downloads[path], o.sent[path]
}

func (o *Origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	content, found := o.files[r.URL.Path]
	fault, gate := o.fault, o.gate
	o.mu.Unlock()
	switch get := r.Method == http.MethodGet; {
	case fault == Off:
		panic(http.ErrAbortHandler)
	case !found:
		http.NotFound(w, r)
	case get && fault == DownloadsFail:
		http.Error(w, "down for maintenance", http.StatusServiceUnavailable)
	default:
		if get {
			o.count(func() { o.downloads[r.URL.Path]++ })
		}
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
		http.ServeContent(&download{ResponseWriter: w, origin: o, request: r, gate: gate}, r, "", time.Time{}, bytes.NewReader(content))
	}
}

func (o *Origin) count(change func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	change()
}

// download counts what it sends, and stops at the gate in the middle of its first write.
type download struct {
	http.ResponseWriter
	origin  *Origin
	request *http.Request
	gate    chan struct{}
}

func (d *download) Write(p []byte) (int, error) {
	o := d.origin
	if gate := d.gate; gate != nil {
		d.gate = nil
		half, err := d.Write(p[:len(p)/2])
		if err != nil {
			return half, err
		}
		_ = http.NewResponseController(d.ResponseWriter).Flush()
		o.count(func() { o.held++ })
		select {
		case <-gate:
		case <-d.request.Context().Done():
		}
		o.count(func() { o.held-- })
		if err := d.request.Context().Err(); err != nil {
			return half, err
		}
		rest, err := d.Write(p[half:])
		return half + rest, err
	}
	n, err := d.ResponseWriter.Write(p)
	o.count(func() { o.sent[d.request.URL.Path] += n })
	return n, err
}

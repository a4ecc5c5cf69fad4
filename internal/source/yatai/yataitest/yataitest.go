// Package yataitest stands in for a Yatai server and its object store.
package yataitest

import (
	"bytes"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// What only Yatai and its caller may see.
const (
	// UserToken is taken as it is, and ComponentToken as yatai-image-builder:CLUSTER:TOKEN.
	UserToken      = "MARKER-of-a-yatai-user"
	ComponentToken = "MARKER-of-a-yatai-component"
	// Signature is in the path and the query of every signed URL, for tests that look for leaks.
	Signature = "SIGNED-BY-YATAI"
)

// Strategy is how archives are sent.
type Strategy string

// The strategies. The proxy offers no HEAD, size, ETag or range.
const (
	Presigned Strategy = "presigned_url"
	Proxy     Strategy = "proxy"
)

// Hook handles a request to Yatai or its store in their place, and may pass it on to next.
type Hook func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Request is one that reached Yatai or its store.
type Request struct {
	Store        bool
	Method, Path string
	Header       http.Header
	Body         []byte
}

// Server has the API at URL, and the object store on another port.
type Server struct {
	URL, StoreURL string

	mu       sync.Mutex
	strategy Strategy
	uploads  map[string]upload
	puts     int
	epoch    int
	hook     Hook
	requests []Request
}

type upload struct {
	data   []byte
	status string
	number int
}

// Start listens on free ports of host, one of this machine's addresses.
func Start(t testing.TB, host string, strategy Strategy) *Server {
	t.Helper()
	s := &Server{strategy: strategy, uploads: map[string]upload{}}
	api := http.NewServeMux()
	for _, kind := range []string{"bento", "model"} {
		path := fmt.Sprintf("/api/v1/%s_repositories/{name}/%[1]ss/{version}", kind)
		api.HandleFunc("GET "+path, s.object(kind, s.describe))
		api.HandleFunc("PATCH "+path+"/presign_download_url", s.object(kind, s.describe))
		api.HandleFunc("GET "+path+"/download", s.object(kind, stream))
	}
	api.HandleFunc("POST /api/v1/clusters/{cluster}/yatai_components", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") })
	s.URL, s.StoreURL = s.listen(t, host, false, authenticated(api)), s.listen(t, host, true, http.HandlerFunc(s.serveStore))
	return s
}

// Vars lead a user to the server.
func (s *Server) Vars() map[string]string {
	return map[string]string{"YATAI_ENDPOINT": s.URL, "YATAI_API_TOKEN": UserToken}
}

// Put uploads an archive, again if it is there, as "bentos/NAME:VERSION" or "models/NAME:VERSION". It returns its URI.
func (s *Server) Put(key string, archive []byte) string {
	s.locked(func() {
		s.puts++
		s.uploads[key] = upload{archive, "success", s.puts}
	})
	return "yatai://" + key
}

// SetStatus sets an upload_status.
func (s *Server) SetStatus(key, status string) {
	s.locked(func() { s.uploads[key] = upload{s.uploads[key].data, status, s.uploads[key].number} })
}

// SetStrategy changes how archives are sent.
func (s *Server) SetStrategy(strategy Strategy) { s.locked(func() { s.strategy = strategy }) }

// Expire ends every URL that was signed.
func (s *Server) Expire() { s.locked(func() { s.epoch++ }) }

// Intercept sets the hook, or with nil removes it.
func (s *Server) Intercept(hook Hook) { s.locked(func() { s.hook = hook }) }

// Offline is a hook that drops every connection.
func Offline(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// Requests returns those so far.
func (s *Server) Requests() (all []Request) {
	s.locked(func() { all = slices.Clone(s.requests) })
	return all
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *Server) listen(t testing.TB, host string, store bool, next http.Handler) string {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Fatal(err)
	}
	watch := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var hook Hook
		s.locked(func() {
			hook, s.requests = s.hook, append(s.requests, Request{store, r.Method, r.URL.Path, r.Header, body})
		})
		if hook != nil {
			hook(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(watch), ReadHeaderTimeout: time.Minute}}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func authenticated(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch token := strings.Split(r.Header.Get("X-YATAI-API-TOKEN"), ":"); {
		case r.Method == http.MethodHead:
			http.NotFound(w, r)
		case token[0] == UserToken, len(token) == 3 && token[0] == "yatai-image-builder" && token[2] == ComponentToken:
			next.ServeHTTP(w, r)
		default:
			http.Error(w, "no user has the token "+strings.Join(token, ":"), http.StatusForbidden)
		}
	})
}

func (s *Server) object(kind string, serve func(http.ResponseWriter, *http.Request, string, upload)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		key := kind + "s/" + r.PathValue("name") + ":" + r.PathValue("version")
		var u upload
		if s.locked(func() { u = s.uploads[key] }); u.number == 0 {
			http.NotFound(w, r)
			return
		}
		serve(w, r, key, u)
	}
}

func (s *Server) describe(w http.ResponseWriter, r *http.Request, key string, u upload) {
	record := map[string]any{
		"uid": "uid-of-" + key, "name": r.PathValue("name"), "version": r.PathValue("version"), "labels": []any{},
		"created_at": "2026-01-15T09:00:00Z", "updated_at": time.Now(), "upload_finished_at": time.Unix(int64(u.number), 0).UTC(),
		"upload_status": u.status, "presigned_download_url": "", "manifest": map[string]any{"size_bytes": 1},
	}
	s.locked(func() {
		if record["transmission_strategy"] = s.strategy; s.strategy == "" {
			record["transmission_strategy"] = nil
		}
		if r.Method == http.MethodPatch {
			record["presigned_download_url"] = fmt.Sprintf("%s/%s/%s?signature=%[2]s-%[4]d", s.StoreURL, Signature, key, s.epoch)
		}
	})
	_ = json.NewEncoder(w).Encode(record)
}

func stream(w http.ResponseWriter, _ *http.Request, _ string, u upload) {
	_ = http.NewResponseController(w).Flush()
	_, _ = w.Write(u.data)
}

func (s *Server) serveStore(w http.ResponseWriter, r *http.Request) {
	var u upload
	var epoch int
	s.locked(func() { u, epoch = s.uploads[strings.TrimPrefix(r.URL.Path, "/"+Signature+"/")], s.epoch })
	if r.Method != http.MethodGet || r.URL.RawQuery != fmt.Sprintf("signature=%s-%d", Signature, epoch) {
		http.Error(w, "not signed for this: "+r.URL.String(), http.StatusForbidden)
		return
	}
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, md5.Sum(u.data)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(u.data))
}

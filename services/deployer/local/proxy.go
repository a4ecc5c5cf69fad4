package local

import (
	"context"
	"errors"
	"io"
	stdlog "log"
	"net/http"
	"net/http/httputil"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"
)

// holdLimit is how long a request waits for a replica to become ready.
const holdLimit = 5 * time.Second

func newTransport() *http.Transport {
	return &http.Transport{
		DisableCompression:  true,
		MaxIdleConnsPerHost: 256,
		// Shorter than any common server's own, so that no request meets a closing connection.
		IdleConnTimeout: time.Second,
	}
}

// ServeHTTP hands a request to the next ready replica of the live group.
func (s *service) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	// A replica may answer while the body is still coming. Closing it is then our job.
	_ = http.NewResponseController(w).EnableFullDuplex()
	defer req.Body.Close()
	ctx, cancel := context.WithTimeout(req.Context(), holdLimit)
	defer cancel()
	for {
		r, port := s.acquire(ctx)
		if r == nil {
			w.Header().Set("Retry-After", "1")
			http.Error(w, "slipway: no replica of "+s.ref.Name+" is ready", http.StatusServiceUnavailable)
			return
		}
		if s.forward(w, req, r, port) {
			return
		}
		s.update(func() bool { return r.ready && r.port == port && r.observe(errNotListening) })
	}
}

// acquire picks a replica and counts a request on it. It returns nil if none is ready in time.
func (s *service) acquire(ctx context.Context) (_ *replica, port int) {
	for {
		s.mu.Lock()
		if ready := s.live.available(); len(ready) > 0 {
			defer s.mu.Unlock()
			s.turn++
			r := ready[s.turn%len(ready)]
			r.requests.Add(1)
			return r, r.port
		}
		news, expected := s.news, s.alive > 0
		s.mu.Unlock()
		if !expected {
			return nil, 0
		}
		select {
		case <-news:
		case <-ctx.Done():
			return nil, 0
		}
	}
}

// forward reports false if the replica refused the connection. Nothing was sent then, so another may be tried.
func (s *service) forward(w http.ResponseWriter, req *http.Request, r *replica, port int) (answered bool) {
	defer r.requests.Done()
	attempt := *req
	attempt.Body = io.NopCloser(req.Body) // A failed attempt would close it.
	answered = true
	proxy := httputil.ReverseProxy{
		Transport:     s.transport,
		FlushInterval: -1,
		ErrorLog:      s.server.ErrorLog,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery = "http", loopback(port), req.URL.RawQuery
			p.SetXForwarded()
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if answered = !errors.Is(err, syscall.ECONNREFUSED); answered {
				http.Error(w, "slipway: the server gave no answer: "+err.Error(), http.StatusBadGateway)
			}
		},
	}
	proxy.ServeHTTP(w, &attempt)
	return answered
}

// httpLog brings what net/http would print into the structured log.
func (s *service) httpLog() *stdlog.Logger { return stdlog.New(debugWriter{s.log}, "", 0) }

type debugWriter struct{ log zerolog.Logger }

func (w debugWriter) Write(p []byte) (int, error) {
	w.log.Debug().Msg(strings.TrimSpace(string(p)))
	return len(p), nil
}

package local

import (
	"context"
	"errors"
	stdlog "log"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/multimodel/protocol"
	"github.com/slipway-ml/slipway/internal/split"
)

const (
	// holdLimit is how long a request waits for a replica to become ready.
	holdLimit = 5 * time.Second
	// keepAlive is shorter than any common server's own, so that no request meets a closing connection.
	keepAlive = time.Second
)

// serve hands a request to the next ready replica of the live group, or of the canary.
func (s *service) serve(w http.ResponseWriter, req *http.Request) {
	ctx, cancel := context.WithTimeout(req.Context(), holdLimit)
	defer cancel()
	s.mu.Lock()
	toCanary := s.canary != nil && s.share.Next(s.percent)
	guarded := s.guarded
	s.mu.Unlock()
	for _, p := range guarded {
		if !protocol.Guard(p, w, req) {
			return
		}
	}
	for {
		r, port := s.acquire(ctx, toCanary)
		if r == nil {
			split.Unavailable(w, "no replica of "+s.ref.Name+" is ready")
			return
		}
		err := s.forward(w, req, r, port)
		if err == nil {
			return
		}
		if !errors.Is(err, syscall.ECONNREFUSED) {
			split.Unavailable(w, err.Error())
			return
		}
		s.update(func() bool { return r.ready && r.port == port && r.observe(errNotListening) })
	}
}

// acquire picks a replica and counts a request on it. It returns nil if none is ready in time.
func (s *service) acquire(ctx context.Context, toCanary bool) (_ *replica, port int) {
	for {
		s.mu.Lock()
		first, second := s.live, s.canary
		if toCanary {
			first, second = second, first
		}
		r := first.next()
		if r == nil {
			r = second.next()
		}
		if r != nil {
			defer s.mu.Unlock()
			r.requests.Add(1)
			return r, r.port
		}
		news, expected := s.news, 0
		for _, g := range s.groups {
			expected += g.size()
		}
		s.mu.Unlock()
		if expected == 0 {
			return nil, 0
		}
		select {
		case <-news:
		case <-ctx.Done():
			return nil, 0
		}
	}
}

func (s *service) forward(w http.ResponseWriter, req *http.Request, r *replica, port int) (unreached error) {
	defer r.requests.Done()
	return s.forwarder.Forward(w, req, loopback(port), r.group.h2c)
}

// httpLog brings what net/http would print into the structured log.
func (s *service) httpLog() *stdlog.Logger { return stdlog.New(debugWriter{s.log}, "", 0) }

type debugWriter struct{ log zerolog.Logger }

func (w debugWriter) Write(p []byte) (int, error) {
	w.log.Debug().Msg(strings.TrimSpace(string(p)))
	return len(p), nil
}

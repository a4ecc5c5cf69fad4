package local

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
)

const (
	probeTimeout     = 5 * time.Second
	minProbeInterval = 5 * time.Millisecond
	maxProbeInterval = time.Second
	// probeFailures in a row take a ready replica out of service.
	probeFailures = 3
)

var errNotListening = errors.New("nothing listens on its port; on the local target a server must take its port from $PORT")

// watch probes one run of the replica until ctx ends.
func (r *replica) watch(ctx context.Context, port int, readyPath string) {
	started := time.Now()
	for failures := 0; ; {
		err := probe(ctx, r.service.transport, port, readyPath)
		if ctx.Err() != nil {
			return
		}
		if failures++; err == nil {
			failures = 0
		}
		// Probing adds at most a tenth to the time that a server takes to start.
		pause := min(max(time.Since(started)/10, minProbeInterval), maxProbeInterval)
		r.service.update(func() bool {
			differs := (!r.ready || failures == 0 || failures >= probeFailures) && r.observe(err)
			if r.ready {
				pause = maxProbeInterval
			}
			return differs
		})
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// observe records whether the replica answers, and reports whether that is news. It needs service.mu.
func (r *replica) observe(err error) bool {
	if err == nil {
		differs := !r.ready
		r.ready, r.wasReady, r.exits, r.problem = true, true, 0, nil
		return differs
	}
	// A crash loop says more than that the next run does not answer yet.
	if r.exits >= crashLoopExits {
		return false
	}
	problem := fault.Transient(fault.ProbeFailing, "replica %d is not ready: %w", r.number, err)
	differs := r.ready || r.problem.Error() != problem.Error()
	r.ready, r.problem = false, problem
	return differs
}

// probe's errors name no port, so that their text changes only when the cause does.
func probe(ctx context.Context, transport http.RoundTripper, port int, readyPath string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if readyPath == "" {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", loopback(port))
		if err != nil {
			return errNotListening
		}
		conn.Close()
		return nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+loopback(port)+readyPath, nil)
	if err != nil {
		return fmt.Errorf("readyPath %q is not the path of a URL", readyPath)
	}
	request.Close = true // An idle connection would block a server that takes one at a time.
	response, err := transport.RoundTrip(request)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return errNotListening
	}
	if err != nil {
		return fmt.Errorf("$PORT is open, but GET %s got no HTTP answer within %s", readyPath, probeTimeout)
	}
	response.Body.Close()
	if response.StatusCode < 200 || response.StatusCode >= 400 {
		return fmt.Errorf("$PORT is open, but GET %s answers %d; see readyPath and the server's log", readyPath, response.StatusCode)
	}
	return nil
}

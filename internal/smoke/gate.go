package smoke

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	pollEvery    = 250 * time.Millisecond
	probeTimeout = 3 * time.Second
)

// Gate holds a pod out of service until its server has passed the smoke request.
type Gate struct {
	// Server is HOST:PORT.
	Server string
	// ReadyPath is the service's. Without it, an open port counts.
	ReadyPath string
	Request   spec.Smoke
	// Passed is called once the gate is open.
	Passed func()
}

// Run answers probes on the listener, with 503 until the request has passed and with 200
// from then on. It returns the failure of the request, or nil once ctx ends.
func (g Gate) Run(ctx context.Context, listener net.Listener) error {
	var open atomic.Bool
	probes := &http.Server{ReadHeaderTimeout: probeTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !open.Load() {
			http.Error(w, "the smoke request has not passed yet", http.StatusServiceUnavailable)
		}
	})}
	defer probes.Close()
	stopped := make(chan error, 1)
	go func() { stopped <- probes.Serve(listener) }()

	if err := g.pass(ctx); ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	open.Store(true)
	g.Passed()
	select {
	case <-ctx.Done():
		return nil
	case err := <-stopped:
		return err
	}
}

// pass waits for as long as the model takes to load: the rollout's timeout bounds that.
func (g Gate) pass(ctx context.Context) error {
	for {
		if g.serverReady(ctx) {
			if err := Ask(ctx, "http://"+g.Server, g.Request); err == nil || fault.Of(err).Kind == fault.KindPermanent {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollEvery):
		}
	}
}

func (g Gate) serverReady(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if g.ReadyPath == "" {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", g.Server)
		return err == nil && conn.Close() == nil
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+g.Server+g.ReadyPath, nil)
	if err != nil {
		return false
	}
	resp, err := client.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode < http.StatusBadRequest
}

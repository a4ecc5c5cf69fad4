// Package split is the proxy that gives a canary its share of the requests where no
// gateway does. The local target's proxy is made of the same parts.
package split

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// refreshInterval is how often the names are looked up and the percentage is read.
	refreshInterval = 500 * time.Millisecond
	// lingerTime is how long a proxy that is stopping still takes requests, and has each client close its connection.
	lingerTime = time.Second
)

// Config says where requests go.
type Config struct {
	// Stable and Canary are HOST:PORT.
	Stable, Canary string
	// Percent is the canary's share, unless PercentFile names a file that holds it.
	Percent     int
	PercentFile string
	// H2C means that the servers speak HTTP/2 without TLS.
	H2C bool
	Log *log.Logger
}

// Proxy sends each request to a stable replica or to the canary.
type Proxy struct {
	cfg            Config
	stable, canary *side
	forwarder      *Forwarder
	share          Share
	percent        atomic.Int64
}

// New checks the configuration.
func New(cfg Config) (p *Proxy, err error) {
	p = &Proxy{cfg: cfg, forwarder: NewForwarder(Options{ErrorLog: cfg.Log})}
	if p.stable, err = newSide(cfg.Stable); err != nil {
		return nil, fmt.Errorf("--stable: %w", err)
	}
	if p.canary, err = newSide(cfg.Canary); err != nil {
		return nil, fmt.Errorf("--canary: %w", err)
	}
	if cfg.PercentFile != "" {
		if cfg.Percent, err = readPercent(cfg.PercentFile); err != nil {
			return nil, fmt.Errorf("--percent-file: %w", err)
		}
	}
	if cfg.Percent < 0 || cfg.Percent > 100 {
		return nil, fmt.Errorf("--percent is %d, and must be from 0 to 100", cfg.Percent)
	}
	p.percent.Store(int64(cfg.Percent))
	return p, nil
}

// Listen opens the port once there is a replica to send requests to, since an open port counts as ready.
func (p *Proxy) Listen(ctx context.Context, address string) (net.Listener, error) {
	for first := true; ; first = false {
		p.stable.refresh(ctx)
		p.canary.refresh(ctx)
		if len(p.stable.candidates())+len(p.canary.candidates()) > 0 {
			return new(net.ListenConfig).Listen(ctx, "tcp", address)
		}
		if first {
			p.cfg.Log.Printf("waiting for %s or %s to have an address", p.stable.host, p.canary.host)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(refreshInterval):
		}
	}
}

// Serve runs until ctx ends, and then until the open requests have finished.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener) error {
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer stop()
	for _, refresh := range []func(context.Context){p.stable.refresh, p.canary.refresh, p.rereadPercent} {
		tasks.Go(func() { repeat(running, refresh) })
	}

	p.cfg.Log.Printf("listening on %s; the canary gets %d%%", listener.Addr(), p.percent.Load())
	return Serve(ctx, listener, p.serve, lingerTime, p.cfg.Log)
}

func repeat(ctx context.Context, do func(context.Context)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(refreshInterval):
			do(ctx)
		}
	}
}

// rereadPercent keeps the last share while the file is missing or half written.
func (p *Proxy) rereadPercent(context.Context) {
	if p.cfg.PercentFile == "" {
		return
	}
	if percent, err := readPercent(p.cfg.PercentFile); err == nil && p.percent.Swap(int64(percent)) != int64(percent) {
		p.cfg.Log.Printf("the canary gets %d%%", percent)
	}
}

func (p *Proxy) serve(w http.ResponseWriter, req *http.Request) {
	sides := []*side{p.stable, p.canary}
	if p.share.Next(int(p.percent.Load())) {
		sides = []*side{p.canary, p.stable}
	}
	for _, s := range sides {
		for _, address := range s.candidates() {
			if p.forwarder.Forward(w, req, address, p.cfg.H2C) == nil || req.Context().Err() != nil {
				return
			}
			s.shun(address)
		}
	}
	Unavailable(w, "no replica is ready")
}

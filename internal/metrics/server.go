package metrics

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/config"
)

// maxScrapes bounds the reads that callers with no token can have under way.
const maxScrapes = 8

// Process is what the server reports on.
type Process interface {
	// Health says why the process cannot work, in words that anyone may read.
	Health(ctx context.Context) error
	// Read is called for each scrape.
	Read(ctx context.Context) Reading
}

// Serve answers /metrics, /livez and /healthz until stop is called. Without an address it does nothing.
func Serve(ctx context.Context, cfg config.Metrics, process Process, log zerolog.Logger) (stop func(), err error) {
	if cfg.Listen == "" {
		return func() {}, nil
	}
	secure, err := cfg.TLS.Server()
	if err != nil {
		return nil, fmt.Errorf("metrics.tls: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; give each process its own metrics.listen", err)
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	log.Info().Stringer("address", listener.Addr()).Msg("the metrics are served")
	server := &http.Server{
		Handler: routes(process), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		// A probe that only opens the port would log a failed handshake each time.
		ErrorLog: stdlog.New(io.Discard, "", 0),
	}
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }, nil
}

func routes(process Process) http.Handler {
	live := prometheus.NewRegistry()
	live.MustRegister(reader{process}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{registry, live}, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		if err := process.Health(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

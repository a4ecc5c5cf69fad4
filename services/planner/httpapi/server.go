// Package httpapi is the planner's HTTP door.
package httpapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/auth"
	"github.com/slipway-ml/slipway/internal/estimate"
	"github.com/slipway-ml/slipway/internal/fleet"
	"github.com/slipway-ml/slipway/internal/intake"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/pkg/events"
)

// Planner is what the API needs besides the record and the bus.
type Planner interface {
	// Preview says what a request would do. A permanent error is why it would be rejected.
	Preview(ctx context.Context, namespace string, req api.PlanRequest) (api.Plan, error)
	// Export describes a revision, or with 0 the latest that succeeded, as a document with every input pinned.
	Export(ctx context.Context, ref events.Ref, revision int) (api.Export, error)
	// Compare asks the inputs' origins, and sets the state of each that has moved or may have.
	Compare(ctx context.Context, inputs []*fleet.Input)
	// Collect reclaims the unused models of a namespace, or with "" of all.
	Collect(ctx context.Context, namespace string, dryRun bool) ([]api.Collected, error)
	// GPUs lists the kinds that the target offers.
	GPUs(ctx context.Context) ([]estimate.GPU, error)
	// ServerLog emits the log of a service's replicas.
	ServerLog(ctx context.Context, ref events.Ref, filter api.LogFilter, emit func(api.LogLine)) error
}

// Server is the API.
type Server struct {
	env      stage.Env
	registry *registry.Client
	planner  Planner
	door     intake.Door
	plans    *intake.Rates
	surveys  *intake.Rates
	tokens   *auth.Tokens
	listener net.Listener
	boards   boards
	// stopping ends the waits and streams, which would otherwise hold up a shutdown.
	stopping context.Context
}

// Listen takes the port. Nothing is answered before Serve.
func Listen(ctx context.Context, env stage.Env, client *registry.Client, planner Planner) (*Server, error) {
	cfg := env.Config.API
	tokens, err := auth.Open(env.Config, env.Log)
	if err != nil {
		return nil, err
	}
	secure, err := cfg.TLS.Server()
	if err != nil {
		return nil, fmt.Errorf("api.tls: %w", err)
	}
	var listen net.ListenConfig
	if cfg.SharePort {
		listen.Control = sharePort
	}
	listener, err := listen.Listen(ctx, "tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen or api.listen", err)
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	env.Log.Info().Stringer("address", listener.Addr()).Bool("tls", secure != nil).Msg("the API is listening")
	door := intake.Door{Store: env.Store, Bus: env.Bus, Rates: intake.NewRates(env.Config.Limits)}
	return &Server{
		env: env, door: door, plans: intake.NewRates(env.Config.Limits), surveys: intake.NewRates(env.Config.Limits),
		tokens: tokens, registry: client, planner: planner, listener: listener,
	}, nil
}

func sharePort(_, _ string, conn syscall.RawConn) error {
	var err error
	controlErr := conn.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	return errors.Join(controlErr, err)
}

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	s.stopping = ctx
	go s.tokens.Watch(ctx)
	server := &http.Server{
		Handler: s.mux(), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: log.New(serverLog{s.env.Log}, "", 0),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.env.Config.ShutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

// serverLog keeps what net/http has to say in JSON. A failed handshake is any stranger's doing, so is only a detail.
type serverLog struct{ zerolog.Logger }

func (l serverLog) Write(line []byte) (int, error) {
	level, text := zerolog.ErrorLevel, strings.TrimSpace(string(line))
	if strings.HasPrefix(text, "http: TLS handshake error") {
		level = zerolog.DebugLevel
	}
	l.WithLevel(level).Msg(text)
	return len(line), nil
}

// untilStopped returns a context for waiting, which also ends when the server stops.
func (s *Server) untilStopped(r *http.Request) (context.Context, func()) {
	ctx, cancel := context.WithCancel(r.Context())
	stop := context.AfterFunc(s.stopping, cancel)
	return ctx, func() { stop(); cancel() }
}

// Package httpapi is the planner's HTTP door.
package httpapi

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/intake"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/internal/version"
	"github.com/slipway-ml/slipway/pkg/events"
)

// Planner is what the API needs besides the record and the bus.
type Planner interface {
	// Preview says what a request would do. A permanent error is why it would be rejected.
	Preview(ctx context.Context, namespace string, req api.PlanRequest) (api.Plan, error)
	// Export describes a revision, or with 0 the latest that succeeded, as a document with every input pinned.
	Export(ctx context.Context, ref events.Ref, revision int) (api.Export, error)
	// Collect reclaims the unused models of a namespace, or with "" of all.
	Collect(ctx context.Context, namespace string, dryRun bool) ([]api.Collected, error)
	// ServerLog emits the log of a service's replicas.
	ServerLog(ctx context.Context, ref events.Ref, tail int, follow bool, emit func(api.LogLine)) error
}

// Server is the API.
type Server struct {
	env      stage.Env
	registry *registry.Client
	planner  Planner
	door     intake.Door
	listener net.Listener
	// stopping ends the waits and streams, which would otherwise hold up a shutdown.
	stopping context.Context
}

// Listen takes the port. Nothing is answered before Serve.
func Listen(ctx context.Context, env stage.Env, client *registry.Client, planner Planner) (*Server, error) {
	cfg := env.Config.API
	var listen net.ListenConfig
	if cfg.SharePort {
		listen.Control = sharePort
	}
	listener, err := listen.Listen(ctx, "tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen or api.listen", err)
	}
	env.Log.Info().Stringer("address", listener.Addr()).Msg("the API is listening")
	door := intake.Door{Store: env.Store, Bus: env.Bus, Rates: intake.NewRates(env.Config.Limits)}
	return &Server{env: env, door: door, registry: client, planner: planner, listener: listener}, nil
}

func sharePort(_, _ string, conn syscall.RawConn) error {
	var err error
	controlErr := conn.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	return errors.Join(controlErr, err)
}

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	s.stopping = ctx
	server := &http.Server{Handler: s.routes(), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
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

// handler's error becomes the answer, unless the answer has begun.
type handler func(w http.ResponseWriter, r *http.Request) error

func (s *Server) routes() http.Handler {
	const (
		namespace = "/v1/namespaces/{namespace}"
		service   = namespace + "/services/{kind}/{name}"
	)
	mux := http.NewServeMux()
	for pattern, h := range map[string]handler{
		"POST /v1/events":                               s.postEvent,
		"GET " + namespace + "/requests/{key}":          s.getRequest,
		"GET " + namespace + "/requests/{key}/progress": s.streamProgress,
		"GET /v1/services":                              s.listServices,
		"GET " + namespace + "/services":                s.listServices,
		"GET " + service:                                s.getService,
		"GET " + service + "/history":                   s.getHistory,
		"GET " + service + "/export":                    s.getExport,
		"GET " + service + "/events":                    s.streamEvents,
		"GET " + service + "/logs":                      s.streamLogs,
		"POST " + namespace + "/plan":                   s.postPlan,
		"POST " + namespace + "/uploads/missing":        s.postMissing,
		"PUT " + namespace + "/uploads/blobs/{digest}":  s.putBlob,
		"POST " + namespace + "/uploads":                s.postUpload,
		"POST /v1/gc":                                   s.postCollect,
		"POST " + namespace + "/gc":                     s.postCollect,
		"GET /v1/info":                                  s.getInfo,
	} {
		mux.Handle(pattern, s.adapt(s.authorized(h)))
	}
	mux.Handle("GET /healthz", s.adapt(s.getHealth))
	return mux
}

func (s *Server) authorized(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare([]byte(token), []byte(s.env.Config.API.Token)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			return fault.Permanent(fault.Unauthorized, "the token is missing or wrong; send it as Authorization: Bearer TOKEN, or give the CLI --token")
		}
		if namespace := r.PathValue("namespace"); namespace != "" {
			if err := events.ModelService(namespace, "any").Validate(); err != nil {
				return fault.Permanent(fault.InvalidRequest, "%w", err)
			}
		}
		return next(w, r)
	}
}

// untilStopped returns a context for waiting, which also ends when the server stops.
func (s *Server) untilStopped(r *http.Request) (context.Context, func()) {
	ctx, cancel := context.WithCancel(r.Context())
	stop := context.AfterFunc(s.stopping, cancel)
	return ctx, func() { stop(); cancel() }
}

func (s *Server) getHealth(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	// The details stay out of an answer that needs no token.
	if s.env.Store.Ping(ctx) != nil {
		return fault.Transient(fault.Unavailable, "etcd does not answer")
	}
	if s.env.Bus.Ping(ctx) != nil {
		return fault.Transient(fault.Unavailable, "NATS does not answer")
	}
	return reply(w, http.StatusOK, struct{}{})
}

func (s *Server) getInfo(w http.ResponseWriter, _ *http.Request) error {
	l := s.env.Config.Limits
	return reply(w, http.StatusOK, api.Info{
		Version: version.String(), Target: string(s.env.Config.Target),
		Limits: api.Limits{DocumentBytes: l.DocumentBytes, Models: l.Models, ModelFiles: l.ModelFiles, UploadBytes: l.UploadBytes},
	})
}

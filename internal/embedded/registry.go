// Package embedded runs real NATS, etcd and registry servers inside this process.
package embedded

import (
	"context"
	"crypto/subtle"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/distribution/distribution/v3/configuration"
	"github.com/distribution/distribution/v3/registry/handlers"
	_ "github.com/distribution/distribution/v3/registry/storage/driver/filesystem" // the storage driver
	"github.com/sirupsen/logrus"
)

// Registry is an OCI registry that speaks plain HTTP.
type Registry struct {
	addr   string
	server *http.Server
}

// StartRegistry serves the repositories in dir to one user.
func StartRegistry(listen, dir, user, password string) (*Registry, error) {
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return nil, fmt.Errorf("start the registry: %w", err)
	}
	// The registry logs through logrus's global logger, and counts each absent blob as an error.
	logrus.SetOutput(io.Discard)
	logrus.SetLevel(logrus.PanicLevel)
	cfg := &configuration.Configuration{Storage: configuration.Storage{
		"filesystem": {"rootdirectory": dir},
		"delete":     {"enabled": true},
	}}
	cfg.HTTP.Secret = password
	cfg.Catalog.MaxEntries = 1000
	server := &http.Server{
		Handler:           basicAuth(user, password, handlers.NewApp(context.Background(), cfg)),
		ReadHeaderTimeout: 30 * time.Second,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	go server.Serve(listener) //nolint:errcheck // it returns only when closed
	return &Registry{addr: listener.Addr().String(), server: server}, nil
}

// Addr is HOST:PORT.
func (r *Registry) Addr() string { return r.addr }

// Close stops the registry.
func (r *Registry) Close() { _ = r.server.Close() }

// basicAuth stands in for the registry's htpasswd support, whose bcrypt would cost tens of milliseconds a request.
func basicAuth(user, password string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		gotUser, gotPassword, _ := r.BasicAuth()
		if gotUser != user || subtle.ConstantTimeCompare([]byte(gotPassword), []byte(password)) != 1 {
			w.Header().Set("WWW-Authenticate", `Basic realm="slipway"`)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = io.WriteString(w, `{"errors":[{"code":"UNAUTHORIZED","message":"authentication required"}]}`)
			return
		}
		next.ServeHTTP(w, r)
	})
}

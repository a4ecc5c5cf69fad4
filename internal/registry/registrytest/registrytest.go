// Package registrytest puts a real registry behind a proxy that tests can watch and disturb.
package registrytest

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/testkit"
)

// Hook handles a request in the registry's place, and may pass it on to next.
type Hook func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Registry is a real registry, with a client for which it is the platform's.
type Registry struct {
	Config config.Registry
	Client *registry.Client

	mu       sync.Mutex
	hook     Hook
	requests []string
}

// Start starts a registry that needs a password.
func Start(t testing.TB) *Registry {
	t.Helper()
	r := &Registry{Config: testkit.Registry(t)}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.Config.Address})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		r.requests = append(r.requests, req.Method+" "+req.URL.RequestURI())
		hook := r.hook
		r.mu.Unlock()
		if hook == nil {
			proxy.ServeHTTP(w, req)
			return
		}
		hook(w, req, proxy)
	}))
	t.Cleanup(server.Close)
	r.Config.Address = server.Listener.Addr().String()
	r.Client = NewClient(t, r.Config)
	return r
}

// NewClient returns a client that may read other registries on loopback.
func NewClient(t testing.TB, cfg config.Registry) *registry.Client {
	t.Helper()
	guard, err := netguard.New([]string{"127.0.0.1"})
	if err != nil {
		t.Fatal(err)
	}
	client, err := registry.New(cfg, guard)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// Intercept sets the hook; nil removes it.
func (r *Registry) Intercept(hook Hook) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hook = hook
}

// Public is a hook that lets anyone in.
func (r *Registry) Public(w http.ResponseWriter, req *http.Request, next http.Handler) {
	req.SetBasicAuth(r.Config.Username, r.Config.Password)
	next.ServeHTTP(w, req)
}

// Requests returns each "METHOD /path?query" since the last call.
func (r *Registry) Requests() Requests {
	r.mu.Lock()
	defer r.mu.Unlock()
	requests := r.requests
	r.requests = nil
	return requests
}

// Requests are what reached a registry.
type Requests []string

// Count counts those that contain every one of parts.
func (requests Requests) Count(parts ...string) int {
	var n int
	for _, request := range requests {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(request, part) }) {
			n++
		}
	}
	return n
}

// Auth logs another client in.
func (r *Registry) Auth() remote.Option {
	return remote.WithAuth(&authn.Basic{Username: r.Config.Username, Password: r.Config.Password})
}

// Push writes an image or index at PATH:TAG with another client, and returns the full reference.
func (r *Registry) Push(t testing.TB, path string, content remote.Taggable) string {
	t.Helper()
	ref, err := name.ParseReference(r.Config.Address + "/" + path)
	if err == nil {
		err = remote.Push(ref, content, r.Auth())
	}
	if err != nil {
		t.Fatal(err)
	}
	return ref.String()
}

// WantFault fails the test unless err is such a fault, and mentions each of the texts.
func WantFault(t testing.TB, err error, kind fault.Kind, reason fault.Reason, texts ...string) {
	t.Helper()
	got, ok := errors.AsType[*fault.Error](err)
	if !ok {
		t.Fatalf("got %v, want a fault with reason %s", err, reason)
	}
	if got.Kind != kind || got.Reason != reason {
		t.Fatalf("got %s of kind %d (%v), want %s of kind %d", got.Reason, got.Kind, err, reason, kind)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q does not mention %q", err, text)
		}
	}
}

// Must returns a value that a test's setup cannot do without.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

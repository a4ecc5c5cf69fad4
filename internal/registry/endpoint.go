package registry

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-ml/slipway/internal/fault"
)

const (
	sessionLife = 5 * time.Minute
	retryPause  = 50 * time.Millisecond
	// parallelism bounds the requests that one operation has in flight.
	parallelism = 8
)

// endpoint is one way of reaching registries: a network path and credentials.
type endpoint struct {
	// reach returns the transport for one session with a registry.
	reach      func(name.Registry) http.RoundTripper
	mayBePlain func(host string) bool
	logins     logins
	// identity, if set, returns the process's cloud identity for a registry, or nil.
	identity func(name.Registry) *identity
	// trustsRealm, if set, limits the token services that get the login.
	trustsRealm func(*url.URL) bool
	// own marks the platform's registry, and creator, if set, makes its repositories.
	own     bool
	creator *creator

	outage fault.Reason
	// These say what to do about a refused login, a refusal without one, and a registry without TLS.
	loginHint, anonymousHint, plainHint string
	// callerRetries leaves outages to a caller that has its own quick retries.
	callerRetries bool

	mu       sync.Mutex
	sessions map[string]*session
}

// session is the outcome of one handshake. Those who wait for it share it.
type session struct {
	started time.Time
	turn    chan struct{}
	auth    authn.Authenticator
	client  *http.Client
}

func (e *endpoint) session(key string) *session {
	e.mu.Lock()
	defer e.mu.Unlock()
	expired := func(_ string, s *session) bool { return time.Since(s.started) > sessionLife }
	if s, ok := e.sessions[key]; ok && !expired(key, s) {
		return s
	}
	if e.sessions == nil {
		e.sessions = map[string]*session{}
	}
	maps.DeleteFunc(e.sessions, expired)
	e.sessions[key] = &session{started: time.Now(), turn: make(chan struct{}, 1)}
	return e.sessions[key]
}

func (e *endpoint) forget(key string, s *session) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.sessions[key] == s {
		delete(e.sessions, key)
	}
}

// repository is one repository, and the way to reach it. It makes its own
// requests over go-containerregistry's authentication, because package remote
// reads no ranges, follows the URLs in a manifest, and mounts from paths that
// another registry's reference names.
type repository struct {
	*endpoint
	name name.Repository
	// pulledAs is what nodes call one of the platform's.
	pulledAs string
}

type request struct {
	method string
	// path lies under /v2/<repository>/, unless url is set.
	path, url string
	header    http.Header
	// write asks for push access, and mountFrom for pull access to another repository too.
	write     bool
	mountFrom string
	// The body is data, or else size bytes of stream, which cannot be sent twice.
	data   []byte
	stream io.Reader
	size   int64
}

// do returns a response with one of the wanted statuses, or a classified error.
// It tries twice, the second time with credentials read afresh; the stage loop
// rides out anything longer.
func (r repository) do(ctx context.Context, req request, want ...int) (*http.Response, error) {
	if !validPath.MatchString(r.name.RepositoryStr()) {
		return nil, fault.Permanent(fault.InvalidRequest, "%q is not a repository name", r.name)
	}
	resp, failure := r.try(ctx, req, want)
	if failure != nil && req.stream == nil && r.worthRetrying(failure) {
		select {
		case <-time.After(retryPause):
			resp, failure = r.try(ctx, req, want)
		case <-ctx.Done():
		}
	}
	switch {
	case failure == nil:
		return resp, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, failure
}

func (e *endpoint) worthRetrying(f *fault.Error) bool {
	return f.Reason == fault.RegistryDenied || f.Kind == fault.KindTransient && f.After == 0 && !e.callerRetries
}

// call is do for a response whose body is of no interest.
func (r repository) call(ctx context.Context, req request, want ...int) (answer, error) {
	resp, err := r.do(ctx, req, want...)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	// Reading to the end lets the connection be used again.
	_, _ = io.CopyN(io.Discard, resp.Body, 4<<10)
	a := answer{status: resp.StatusCode, size: resp.ContentLength}
	if location, err := resp.Location(); err == nil {
		a.location = location.String()
	}
	return a, nil
}

type answer struct {
	status   int
	size     int64
	location string
}

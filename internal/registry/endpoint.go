package registry

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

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
	transport http.RoundTripper
	keychain  authn.Keychain
	outage    fault.Reason
	// loginHint and plainHint say what to do about a refusal, and about a registry without TLS.
	loginHint, plainHint string
	// callerRetries leaves outages to a caller that has its own quick retries.
	callerRetries bool

	mu       sync.Mutex
	sessions map[string]*session
}

// session is the outcome of one handshake. Those who wait for it share it.
type session struct {
	started time.Time
	turn    chan struct{}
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

func (r repository) try(ctx context.Context, req request, want []int) (*http.Response, *fault.Error) {
	scopes := r.scopes(req)
	key := r.name.RegistryStr() + " " + strings.Join(scopes, " ")
	s := r.session(key)
	resp, err := r.send(ctx, s, scopes, req)
	if err == nil {
		if err = transport.CheckError(resp, want...); err == nil {
			return resp, nil
		}
		resp.Body.Close()
	}
	failure := r.classify(err)
	if resp != nil {
		failure.After = retryAfter(resp.Header)
	}
	if failure.Reason == fault.RegistryDenied {
		r.forget(key, s)
	}
	return nil, failure
}

func (r repository) scopes(req request) []string {
	switch {
	case req.mountFrom != "":
		return []string{r.name.Scope(transport.PushScope), r.name.Registry.Repo(req.mountFrom).Scope(transport.PullScope)}
	case req.write:
		return []string{r.name.Scope(transport.PushScope)}
	}
	return []string{r.name.Scope(transport.PullScope)}
}

func (r repository) send(ctx context.Context, s *session, scopes []string, req request) (*http.Response, error) {
	client, err := r.logIn(ctx, s, scopes)
	if err != nil {
		return nil, err
	}
	if req.url == "" {
		// The session's transport puts in the scheme that the handshake found.
		req.url = "https://" + r.name.RegistryStr() + "/v2/" + r.name.RepositoryStr() + "/" + req.path
	}
	body := req.stream
	if req.data != nil {
		body = bytes.NewReader(req.data)
	}
	out, err := http.NewRequestWithContext(ctx, req.method, req.url, body)
	if err != nil {
		return nil, err
	}
	if req.stream != nil {
		out.ContentLength = req.size
	}
	maps.Copy(out.Header, req.header)
	return client.Do(out)
}

func (r repository) logIn(ctx context.Context, s *session, scopes []string) (*http.Client, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.client != nil {
		return s.client, nil
	}
	auth, err := authn.Resolve(ctx, r.keychain, r.name)
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return nil, known
	}
	if err != nil {
		// The cause is left out, since it may quote the file.
		return nil, fault.Transient(r.outage, "the Docker config's entry for %s cannot be read: check the file and its credential helper", r.name.RegistryStr())
	}
	inner := transport.NewUserAgent(failWhenIdle(r.transport, idleTimeout), "slipway")
	authorized, err := transport.NewWithContext(ctx, r.name.Registry, auth, inner, scopes)
	if refusal, ok := errors.AsType[*transport.Error](err); ok && refusal.StatusCode == http.StatusNotFound {
		// As a gateway does while the registry behind it is away. It says nothing of any image.
		return nil, fault.Transient(r.outage, "%s does not answer as a registry (404 Not Found): check the address", r.name.RegistryStr())
	}
	if err != nil {
		return nil, err
	}
	s.client = &http.Client{Transport: authorized}
	return s.client, nil
}

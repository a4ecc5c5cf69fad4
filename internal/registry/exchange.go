package registry

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/slipway-ml/slipway/internal/fault"
)

// try makes a request once, in the session for its scopes.
func (r repository) try(ctx context.Context, req request, want []int) (*http.Response, *fault.Error) {
	if req.write && r.creator != nil {
		if err := r.creator.create(ctx, r.name.RepositoryStr()); err != nil {
			return nil, fault.Of(err)
		}
	}
	scopes := r.scopes(req)
	key := r.name.RegistryStr() + " " + strings.Join(scopes, " ")
	s := r.session(key)
	client, auth, err := r.logIn(ctx, s, scopes)
	var resp *http.Response
	if err == nil {
		resp, err = r.send(ctx, client, req)
	}
	if err == nil {
		if err = transport.CheckError(resp, want...); err == nil {
			return resp, nil
		}
		resp.Body.Close()
	}
	failure := r.classify(err)
	refusal, answered := errors.AsType[*transport.Error](err)
	switch {
	case resp != nil:
		failure.After = retryAfter(resp.Header)
	case answered && refusal.StatusCode == http.StatusNotFound:
		// The handshake's or a token service's, as from a gateway whose registry is away. It says nothing of any image.
		return nil, fault.Transient(r.outage, "%s does not answer as a registry (404 Not Found): check the address", r.name.RegistryStr())
	}
	if failure.Reason == fault.RegistryDenied {
		if answered {
			failure = r.refused(ctx, auth, failure)
		}
		r.forget(key, s)
	}
	if req.write && req.url == "" {
		failure = r.explainAbsence(failure, errors.Is(err, io.EOF))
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

func (r repository) send(ctx context.Context, client *http.Client, req request) (*http.Response, error) {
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

// logIn also returns what it presented, even if that was refused.
func (r repository) logIn(ctx context.Context, s *session, scopes []string) (*http.Client, authn.Authenticator, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	if s.client != nil {
		return s.client, s.auth, nil
	}
	auth, err := r.authenticator(ctx)
	if err != nil {
		return nil, nil, err
	}
	inner := confine(failWhenIdle(r.reach(r.name.Registry), idleTimeout), r.name.RegistryStr(), r.trustsRealm)
	authorized, err := transport.NewWithContext(ctx, r.name.Registry, auth, transport.NewUserAgent(inner, "slipway"), scopes)
	if err != nil {
		return nil, auth, err
	}
	s.client, s.auth = &http.Client{Transport: authorized}, auth
	return s.client, auth, nil
}

package hub

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/web"
)

const (
	// locationLife bounds how long a signed URL stands in for the Hub's consent.
	locationLife = 10 * time.Minute
	maxLocations = 1024
)

func (h *hub) Open(ctx context.Context, uri string, file source.File, offset, length int64) (io.ReadCloser, error) {
	r, err := h.repository(uri)
	if err != nil {
		return nil, err
	}
	commit, path, inCommit := strings.Cut(file.Key, "/")
	switch {
	case !validCommit.MatchString(commit) || inCommit && !source.ValidPath(path):
		return nil, fault.Permanent(fault.InvalidSource, "%s in %s is pinned to no commit; apply again", file.Path, uri)
	case !inCommit:
		return io.NopCloser(io.NewSectionReader(strings.NewReader(commit), offset, length)), nil
	case length == 0:
		return http.NoBody, nil
	}
	req := web.Request{Name: r.nameOf(file), Method: http.MethodGet, URL: r.fileURL(file.Key), Range: web.Range(file, offset, length)}
	send := r.do
	if req.Range != "" {
		send = func(ctx context.Context, req web.Request) (*http.Response, error) { return h.locations.do(ctx, r, req) }
	}
	resp, err := send(ctx, req) //nolint:bodyclose // Body takes it over.
	if err != nil {
		return nil, err
	}
	return web.Body(req.Name, resp, file, offset, length)
}

// locations remembers the signed URLs that files redirect to. Without it, each
// range would count against the Hub's rate limit and cost another round trip.
type locations struct {
	mu    sync.Mutex
	known map[string]*location
}

// location is the outcome of one request to the Hub, which others wait for.
type location struct {
	asked time.Time
	ready chan struct{}
	// signed is nil where the Hub serves the file itself.
	signed *url.URL
	// failure is the Hub's refusal, which holds for those who waited too.
	failure error
}

// do is [repository.do] by way of the file's signed URL, while that works.
func (l *locations) do(ctx context.Context, r repository, req web.Request) (*http.Response, error) {
	key := req.URL.String()
	for range 2 {
		loc, mine := l.find(key)
		if mine {
			return l.ask(ctx, r, req, loc)
		}
		select {
		case <-loc.ready:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if loc.failure != nil {
			return nil, loc.failure
		}
		if loc.signed == nil {
			break
		}
		direct := req
		direct.URL = loc.signed
		resp, err := r.client.Do(ctx, direct)
		if err != nil || !expired(resp.StatusCode) {
			return resp, err
		}
		web.Discard(resp)
		l.forget(key, loc)
	}
	return r.do(ctx, req)
}

// expired is generous, since stores differ in how they refuse an old signature.
func expired(status int) bool {
	return status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
}

func (l *locations) ask(ctx context.Context, r repository, req web.Request, loc *location) (*http.Response, error) {
	defer close(loc.ready)
	resp, err := r.do(ctx, req)
	switch {
	case err != nil:
		l.forget(req.URL.String(), loc)
		if ctx.Err() == nil {
			loc.failure = err
		}
	case !web.SameOrigin(resp.Request.URL, r.endpoint):
		loc.signed = resp.Request.URL
	}
	return resp, err
}

// find makes a location if there is none, which is then the caller's to fill.
func (l *locations) find(key string) (_ *location, mine bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if loc := l.known[key]; loc != nil && time.Since(loc.asked) < locationLife {
		return loc, false
	}
	if l.known == nil || len(l.known) >= maxLocations {
		l.known = map[string]*location{}
	}
	l.known[key] = &location{asked: time.Now(), ready: make(chan struct{})}
	return l.known[key], true
}

func (l *locations) forget(key string, loc *location) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.known[key] == loc {
		delete(l.known, key)
	}
}

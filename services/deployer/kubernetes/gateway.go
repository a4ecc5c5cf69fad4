package kubernetes

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	gatewayPatience = 10 * time.Second
	gatewayPoll     = 200 * time.Millisecond
	gatewayTimeout  = 2 * time.Second
	// unroutedHost draws the answer that a gateway gives for a host it does not know.
	unroutedHost = "unrouted.slipway.invalid"
)

// gatewayCheck holds a rollout back for the moment that a gateway needs to learn of
// ready pods, which no object shows. It is best effort: the gateway may be out of reach.
type gatewayCheck struct {
	transport *http.Transport
	mu        sync.Mutex
	// asked and moved hold when each service's rollout first asked its gateway, and first sent traffic to another component.
	asked, moved map[events.Ref]moment
}

type moment struct {
	order revision.Order
	at    time.Time
}

func newGatewayCheck() *gatewayCheck {
	// Whoever can write a route's or a Gateway's status chooses the address, hence the guard.
	transport := netguard.Open().Transport()
	transport.Proxy, transport.DisableKeepAlives = nil, true
	return &gatewayCheck{transport: transport, asked: map[events.Ref]moment{}, moved: map[events.Ref]moment{}}
}

// patient reports whether the rollout with this order may still be held back.
func (g *gatewayCheck) patient(ref events.Ref, order revision.Order, now time.Time) bool {
	return g.since(g.asked, ref, order, now) < gatewayPatience
}

// settling is how long traffic that has moved may yet reach its former component, whose answers look as good as the right ones.
func (g *gatewayCheck) settling(ref events.Ref, order revision.Order, now time.Time) time.Duration {
	return shareDelay - g.since(g.moved, ref, order, now)
}

// since is the time from the first call with this order.
func (g *gatewayCheck) since(firsts map[events.Ref]moment, ref events.Ref, order revision.Order, now time.Time) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	first, ok := firsts[ref]
	if !ok || first.order != order {
		first = moment{order, now}
		firsts[ref] = first
	}
	return now.Sub(first.at)
}

func (g *gatewayCheck) forget(ref events.Ref) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.asked, ref)
	delete(g.moved, ref)
}

// lags reports whether the gateway at HOST:PORT still answers for the route itself.
func (g *gatewayCheck) lags(ctx context.Context, gateway string, r revision.Route, readyPath string) bool {
	path, known := publicPath(r, readyPath)
	switch got := g.ask(ctx, gateway, r.TLS != nil, r.Host, path); got.status {
	case http.StatusBadGateway, http.StatusServiceUnavailable:
		return true
	case http.StatusInternalServerError:
		// The Gateway API's answer for a backend that cannot be used. Traefik still gives it for a moment after it reports ResolvedRefs.
		return r.Kind == spec.RouteHTTPRoute
	case http.StatusNotFound:
		return known || got == g.ask(ctx, gateway, r.TLS != nil, unroutedHost, path)
	}
	return false
}

// publicPath returns a path of the route, and whether it leads to readyPath, which the server is known to answer well.
func publicPath(r revision.Route, readyPath string) (path string, known bool) {
	prefix := strings.TrimSuffix(r.Path, "/")
	switch {
	case readyPath == "" || r.GRPC:
	case r.StripPrefix:
		return prefix + readyPath, true
	case strings.HasPrefix(readyPath+"/", prefix+"/"):
		return readyPath, true
	}
	return r.Path, false
}

type answer struct {
	status int
	body   string
}

// ask follows no redirect, and returns the zero answer if there is none.
func (g *gatewayCheck) ask(ctx context.Context, gateway string, secure bool, host, path string) answer {
	ctx, cancel := context.WithTimeout(ctx, gatewayTimeout)
	defer cancel()
	scheme, transport := "http://", g.transport
	if secure {
		scheme, transport = "https://", g.transport.Clone()
		// The certificate may be a private one or not yet issued. Nothing secret is sent, and only a delay hangs on the answer.
		transport.TLSClientConfig = &tls.Config{ServerName: host, InsecureSkipVerify: true}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+gateway+"/"+strings.TrimPrefix(path, "/"), nil)
	if err != nil {
		return answer{}
	}
	request.Host = host
	response, err := transport.RoundTrip(request)
	if err != nil {
		return answer{}
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNotFound {
		return answer{status: response.StatusCode}
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	return answer{response.StatusCode, string(body)}
}

package registry

import (
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/slipway-ml/slipway/internal/fault"
)

// confine lets a login go only to the registry, and to a token service that the
// registry itself names and that trustsRealm, if set, accepts. It serves one session.
// Left alone, go-containerregistry takes a challenge from wherever its handshake
// is redirected, and sends a refresh token on wherever a token service points.
func confine(inner http.RoundTripper, host string, trustsRealm func(*url.URL) bool) http.RoundTripper {
	var strayed atomic.Bool
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if sameHost(req.URL.Host, host) {
			return inner.RoundTrip(req)
		}
		first := req
		for first.Response != nil && first.Response.Request != nil {
			first = first.Response.Request
		}
		if first != req && first.URL.Path == "/v2/" {
			strayed.Store(true)
		}
		switch {
		case !carriesLogin(req):
		case strayed.Load(), !sameHost(first.URL.Host, req.URL.Host):
			return nil, fault.Permanent(fault.RegistryDenied,
				"logging in to %s leads by a redirect to %s, where its login is not sent: use the registry's real address", host, req.URL.Host)
		case trustsRealm != nil && !trustsRealm(req.URL):
			return nil, fault.Permanent(fault.RegistryDenied,
				"the registry %s has its users log in at %s: if the platform's password may go there, list it in registry.tokenHosts", host, req.URL.Host)
		}
		return inner.RoundTrip(req)
	})
}

// carriesLogin knows a password by its header, and a refresh token by its form.
func carriesLogin(req *http.Request) bool {
	return strings.HasPrefix(req.Header.Get("Authorization"), "Basic ") ||
		req.Method == http.MethodPost && req.Header.Get("Content-Type") == "application/x-www-form-urlencoded"
}

func hostname(hostPort string) string { return (&url.URL{Host: hostPort}).Hostname() }

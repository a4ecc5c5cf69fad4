package registry

import (
	"crypto/tls"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-ml/slipway/internal/fault"
)

// secure reaches a registry that is not the platform's: over TLS, unless it has none and may do without.
func secure(inner http.RoundTripper, registry name.Registry, mayBePlain func(host string) bool) http.RoundTripper {
	host := registry.RegistryStr()
	if mayBePlain(host) {
		return preferTLS(inner, host)
	}
	return fixScheme(onlyTLS(inner, host), registry, false)
}

// fixScheme speaks one scheme to a registry. Left alone, go-containerregistry
// tries HTTPS first, and at a private address falls back to clear text unasked.
func fixScheme(inner http.RoundTripper, registry name.Registry, plainHTTP bool) http.RoundTripper {
	scheme := "https"
	if plainHTTP {
		scheme = "http"
	}
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if req.URL.Host == registry.RegistryStr() && req.URL.Scheme != scheme {
			req = req.Clone(req.Context())
			req.URL.Scheme = scheme
		}
		return inner.RoundTrip(req)
	})
}

// onlyTLS keeps a registry from sending its reader on to plain HTTP.
func onlyTLS(inner http.RoundTripper, host string) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if req.URL.Scheme != "https" {
			return nil, fault.Permanent(fault.InvalidImage, "the registry %s redirects from HTTPS to plain HTTP: serve its storage over TLS", host)
		}
		return inner.RoundTrip(req)
	})
}

// preferTLS learns a registry's scheme at each handshake. One that has TLS is
// never read without, even if its certificate is not trusted.
func preferTLS(inner http.RoundTripper, host string) http.RoundTripper {
	var plain atomic.Bool
	by := func(scheme string, req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.URL.Scheme = scheme
		return inner.RoundTrip(req)
	}
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		switch {
		case req.URL.Host != host:
			return inner.RoundTrip(req)
		case req.URL.Path != "/v2/" && plain.Load():
			return by("http", req)
		case req.URL.Path != "/v2/":
			return by("https", req)
		}
		resp, err := by("https", req)
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); err == nil || untrusted {
			plain.Store(false)
			return resp, err
		}
		// A server with TLS, whose handshake merely broke, answers plain HTTP with 400.
		if resp, plainErr := by("http", req); plainErr == nil {
			if resp.StatusCode != http.StatusBadRequest {
				plain.Store(true)
				return resp, nil
			}
			resp.Body.Close()
		}
		return nil, err
	})
}

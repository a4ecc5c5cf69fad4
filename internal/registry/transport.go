package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/slipway-ml/slipway/internal/netguard"
)

const (
	// idleTimeout is how long a registry may stay silent.
	idleTimeout = time.Minute
	// commitTimeout is longer, since a registry may copy a whole blob before it answers an upload.
	commitTimeout = 10 * time.Minute
)

var errIdle = errors.New("it stopped answering")

// directTransport is for addresses that the operator, or the user of `fetch`, chose.
func directTransport() *http.Transport {
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:       &tls.Config{RootCAs: netguard.Roots()},
		ForceAttemptHTTP2:     true,
		DisableCompression:    true,
		MaxIdleConnsPerHost:   32,
		IdleConnTimeout:       90 * time.Second,
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: commitTimeout,
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// failWhenIdle keeps a silent registry from holding a worker for ever.
func failWhenIdle(inner http.RoundTripper, timeout time.Duration) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		ctx, cancel := context.WithCancelCause(req.Context())
		timer := time.AfterFunc(timeout, func() { cancel(errIdle) })
		defer timer.Stop()
		if req.ContentLength != 0 || req.Method == http.MethodPut { // It has commitTimeout.
			timer.Stop()
		}
		resp, err := inner.RoundTrip(req.WithContext(ctx))
		if err != nil {
			cancel(nil)
			return nil, err
		}
		resp.Body = &watchedBody{resp.Body, timer, timeout, cancel}
		return resp, nil
	})
}

type watchedBody struct {
	io.ReadCloser
	timer   *time.Timer
	timeout time.Duration
	cancel  context.CancelCauseFunc
}

// Read counts only the time spent waiting: a slow consumer is not the registry's fault.
func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.timeout)
	defer b.timer.Stop()
	return b.ReadCloser.Read(p)
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

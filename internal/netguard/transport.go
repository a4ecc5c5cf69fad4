package netguard

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/idna"

	"github.com/slipway-ml/slipway/internal/fault"
)

// Transport returns a transport that checks each address as it connects, so
// that neither a redirect nor a changing DNS answer gets past the guard. It
// honours HTTP_PROXY, HTTPS_PROXY and NO_PROXY, and trusts [Roots]. A refusal is a
// permanent fault.Forbidden. It speaks HTTP/1.1 only: HTTP/2 would put all of a
// transfer's ranges on one connection, and a retry on the one that went silent.
func (g *Guard) Transport() *http.Transport {
	r := newRouter(g, httpproxy.FromEnvironment())
	return &http.Transport{
		Proxy:                 r.proxy,
		DialContext:           r.dial,
		TLSClientConfig:       &tls.Config{RootCAs: Roots()},
		MaxIdleConns:          128,
		MaxIdleConnsPerHost:   32,
		IdleConnTimeout:       90 * time.Second,
		TLSHandshakeTimeout:   15 * time.Second,
		ExpectContinueTimeout: time.Second,
	}
}

// Roots returns the system's authorities together with those in the file
// SSL_CERT_FILE (which Go ignores on macOS), in the PEM text of SLIPWAY_CA, and
// in further bundles. Nil stands for the system's alone.
func Roots(further ...[]byte) *x509.CertPool {
	file, _ := os.ReadFile(os.Getenv("SSL_CERT_FILE")) // As in Go, a missing file adds none.
	bundles := append([][]byte{file, []byte(os.Getenv("SLIPWAY_CA"))}, further...)
	if !slices.ContainsFunc(bundles, func(pem []byte) bool { return len(pem) > 0 }) {
		return nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	for _, pem := range bundles {
		pool.AppendCertsFromPEM(pem)
	}
	return pool
}

// router applies a guard to direct and proxied requests.
type router struct {
	guard    *Guard
	proxyFor func(*url.URL) (*url.URL, error)
	// proxies holds the HOST:PORT of the operator's proxies, which need no listing.
	proxies map[string]bool
	lookup  func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

func newRouter(g *Guard, env *httpproxy.Config) *router {
	r := &router{guard: g, proxyFor: env.ProxyFunc(), proxies: map[string]bool{}, lookup: net.DefaultResolver.LookupNetIP}
	always := (&httpproxy.Config{HTTPProxy: env.HTTPProxy, HTTPSProxy: env.HTTPSProxy}).ProxyFunc()
	for _, scheme := range []string{"http", "https"} {
		if proxy, _ := always(&url.URL{Scheme: scheme, Host: "origin.invalid"}); proxy != nil {
			r.proxies[hostPort(proxy)] = true
		}
	}
	return r
}

// proxy runs for every request. It checks those that dial will not: the ones
// that go through a proxy, and the ones that name the proxy itself as origin.
func (r *router) proxy(req *http.Request) (*url.URL, error) {
	proxy, err := r.proxyFor(req.URL)
	if err != nil {
		return nil, err
	}
	if proxy == nil && !r.proxies[hostPort(req.URL)] {
		return nil, nil
	}
	host := hostname(req.URL)
	if addr, err := netip.ParseAddr(host); err == nil {
		return proxy, r.guard.check(host, addr)
	}
	if numericHost.MatchString(host) {
		return nil, fault.Permanent(fault.Forbidden, "%s is neither a host name nor an IP address in its usual form", host)
	}
	ctx, cancel := context.WithTimeout(req.Context(), 5*time.Second)
	defer cancel()
	addrs, err := r.lookup(ctx, "ip", host)
	// In many networks only the proxy can resolve outside names. Those are left to its rules.
	if err != nil && proxy == nil {
		return nil, err
	}
	for _, addr := range addrs {
		if err := r.guard.check(host, addr); err != nil {
			return nil, err
		}
	}
	return proxy, nil
}

// numericHost matches such forms as 2130706433 and 0x7f.1, which a proxy may read as addresses.
var numericHost = regexp.MustCompile(`(?i)(^|\.)(\d+|0x[0-9a-f]*)\.?$`)

func (r *router) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 15 * time.Second, KeepAlive: 30 * time.Second}
	if r.proxies[strings.ToLower(address)] {
		return dialer.DialContext(ctx, network, address)
	}
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	var admitted atomic.Bool
	dialer.Control = func(_, resolved string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		if err := r.guard.check(host, target.Addr()); err != nil {
			return err
		}
		admitted.Store(true)
		return nil
	}
	conn, err := dialer.DialContext(ctx, network, address)
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		// The dialer reports its first error, but an admitted address that is down is an outage.
		if admitted.Load() {
			return nil, fmt.Errorf("cannot connect to %s", address)
		}
		return nil, refusal
	}
	return conn, err
}

// hostname is the name that net/http connects to for u.
func hostname(u *url.URL) string {
	host := u.Hostname()
	if ascii, err := idna.Lookup.ToASCII(host); err == nil {
		return ascii
	}
	return strings.ToLower(host)
}

func hostPort(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}[u.Scheme]
	}
	return net.JoinHostPort(hostname(u), port)
}

package netguard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/http/httpproxy"

	"github.com/slipway-ml/slipway/internal/fault"
)

func refused(err error) bool {
	f, ok := errors.AsType[*fault.Error](err)
	return ok && f.Kind == fault.KindPermanent && f.Reason == fault.Forbidden
}

// No address here is dialled.
func TestClassification(t *testing.T) {
	for want, addrs := range map[class]string{
		public:    "203.0.113.7 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::203.0.113.7 100.128.0.1 172.32.0.1",
		loopback:  "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 0.0.0.0 :: ::ffff:0.0.0.0 ::127.0.0.1",
		private:   "10.1.2.3 172.16.0.1 192.168.0.1 100.64.0.1 0.1.2.3 fd12::1 fd12::1%eth0 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::",
		linkLocal: "169.254.169.254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe fe80::1 fe80::1%eth0",
		metadata:  "fd00:ec2::254 100.100.100.200",
		multicast: "224.0.0.1 ff02::1",
	} {
		for s := range strings.FieldsSeq(addrs) {
			addr := netip.MustParseAddr(s)
			if got := classify(destination(addr)); got != want {
				t.Errorf("%s is %s, want %s", s, got, want)
			}
			if err := new(Guard).check(s, addr); refused(err) == (want == public) {
				t.Errorf("with nothing listed, %s: %v", s, err)
			}
			if err := Open().check(s, addr); refused(err) == (want == public || want == loopback || want == private) {
				t.Errorf("with everything listed, %s: %v", s, err)
			}
		}
	}
}

func TestAllowList(t *testing.T) {
	g, err := New([]string{"10.1.0.0/16", " 127.0.0.1", "::ffff:192.168.1.0/120", "169.254.0.0/16"})
	if err != nil {
		t.Fatal(err)
	}
	for s, admitted := range map[string]bool{
		"10.1.2.3": true, "::ffff:10.1.2.3": true, "127.0.0.1": true, "192.168.1.9": true,
		"10.2.0.1": false, "127.0.0.2": false, "::1": false, "169.254.1.1": false,
	} {
		err := g.check("host", netip.MustParseAddr(s))
		if (err == nil) != admitted || err != nil && !strings.Contains(err.Error(), "sources.allowAddresses") {
			t.Errorf("%s: %v", s, err)
		}
	}
	if _, err := New([]string{"minio"}); err == nil || !strings.Contains(err.Error(), "sources.allowAddresses") {
		t.Errorf("a host name: %v", err)
	}
}

func get(transport *http.Transport, url string) (string, error) {
	defer transport.CloseIdleConnections()
	resp, err := (&http.Client{Transport: transport}).Get(url)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func echo(t *testing.T) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) }))
	t.Cleanup(server.Close)
	return server
}

func TestTransportChecksWhatItDials(t *testing.T) {
	server := echo(t)
	if _, err := get(new(Guard).Transport(), server.URL); !refused(err) {
		t.Errorf("unlisted loopback: %v", err)
	}
	if _, err := get(new(Guard).Transport(), strings.Replace(server.URL, "127.0.0.1", "localhost", 1)); !refused(err) {
		t.Errorf("unlisted loopback by name: %v", err)
	}
	listed, _ := New([]string{"127.0.0.1"})
	if got, err := get(listed.Transport(), server.URL+"/m"); got != "/m" {
		t.Errorf("listed loopback: %q, %v", got, err)
	}
}

func proxied(proxy string) *router {
	r := newRouter(new(Guard), &httpproxy.Config{HTTPProxy: proxy, HTTPSProxy: proxy, NoProxy: "direct.test"})
	r.lookup = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		switch host {
		case "public.test":
			return []netip.Addr{netip.MustParseAddr("203.0.113.7")}, nil
		case "mixed.test":
			return []netip.Addr{netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("10.0.0.1")}, nil
		}
		return nil, errors.New("no such host")
	}
	return r
}

// This asks only where a request would go, and sends none.
func TestProxyDecision(t *testing.T) {
	r := proxied("http://127.0.0.1:3128")
	for url, want := range map[string]string{
		"https://public.test/m": "proxy", "https://known-to-the-proxy.test/m": "proxy", "https://direct.test/m": "direct",
		"http://mixed.test/m": "refused", "http://10.0.0.1/m": "refused", "http://[fe80::1]/m": "refused",
		"http://167772161/m": "refused", "http://0xa.1/m": "refused", "http://127.0.0.1:3128/m": "refused",
	} {
		req, _ := http.NewRequest(http.MethodGet, url, nil)
		proxy, err := r.proxy(req)
		got := "direct"
		if refused(err) {
			got = "refused"
		} else if proxy != nil {
			got = "proxy"
		}
		if got != want {
			t.Errorf("%s: %s (%v), want %s", url, got, err, want)
		}
	}
}

func TestOperatorsProxyNeedsNoListing(t *testing.T) {
	proxy := echo(t)
	r := proxied(proxy.URL)
	transport := &http.Transport{Proxy: r.proxy, DialContext: r.dial}
	if got, err := get(transport, "http://public.test/m"); got != "http://public.test/m" {
		t.Errorf("through the proxy: %q, %v", got, err)
	}
	if _, err := get(transport, proxy.URL+"/admin"); !refused(err) {
		t.Errorf("the proxy as an origin: %v", err)
	}
}

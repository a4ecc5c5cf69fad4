package web

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
)

func withHeaders(host, headers string) source.Source {
	return New(netguard.Open().Transport(), source.Credentials{Vars: map[string]string{host + "-headers": headers}, From: "the Secret keys"})
}

func TestHeadersGoToTheirHostOnly(t *testing.T) {
	elsewhere := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(fmt.Sprint(r.Header), "MARKER") {
			t.Errorf("another host was sent %v", r.Header)
		}
		content(w, r, []byte("weights"))
	})
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("X-Key") != "MARKER" || r.Header.Get("Authorization") != "Bearer a:MARKER":
			http.Error(w, fmt.Sprint(r.Header), http.StatusUnauthorized)
		case r.URL.Path == "/m":
			http.Redirect(w, r, "/moved", http.StatusFound)
		default:
			http.Redirect(w, r, elsewhere+"/blob", http.StatusFound)
		}
	})
	const object = `{"x-key": "MARKER", "Authorization": "Bearer a:MARKER", "Range": "bytes=1-1"}`
	want := map[string][]byte{"m": []byte("weights")}
	sourcetest.WantFiles(t, withHeaders("127.0.0.1", object), base+"/m", want)
	src := withHeaders(strings.TrimPrefix(base, "http://"), "X-Key: MARKER\r\n\nAuthorization:Bearer a:MARKER\n")
	sourcetest.WantFiles(t, src, base+"/m", want)
	sourcetest.WantFiles(t, src, elsewhere+"/m", want)

	for _, c := range []struct {
		host, headers string
		reason        fault.Reason
	}{
		{"localhost", object, fault.SourceDenied}, {"127.0.0.1:1", object, fault.SourceDenied}, {"127.0.0.1", "X-Key: MARKER", fault.SourceDenied},
		{"127.0.0.1", "MARKER", fault.InvalidSource}, {"127.0.0.1", `{"a": MARKER}`, fault.InvalidSource},
		{"127.0.0.1", `{"a": "MARKER\nb: c"}`, fault.InvalidSource}, {"127.0.0.1", "a MARKER: b", fault.InvalidSource},
	} {
		src := withHeaders(c.host, c.headers)
		_, pinErr := src.Resolve(t.Context(), base+"/m")
		_, readErr := sourcetest.Read(t, src, base+"/m", source.File{Size: 7}, 0, 7)
		for _, err := range []error{pinErr, readErr} {
			sourcetest.WantFault(t, err, fault.KindPermanent, c.reason, base)
			if strings.Contains(err.Error(), "MARKER") || !strings.HasSuffix(err.Error(), "check 127.0.0.1-headers in the Secret keys") {
				t.Errorf("%+v: %v", c, err)
			}
		}
	}
}

func TestAFileWithoutLengthNeedsAProvableEnd(t *testing.T) {
	raw := func(answer string) string {
		return serve(t, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := w.(http.Hijacker).Hijack()
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\nETag: \"a\"\r\n"+answer)
			conn.Close()
		}) + "/m"
	}
	_, err := open().Resolve(t.Context(), raw("\r\nweig"))
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidSource, "Content-Length")
	_, err = open().Resolve(t.Context(), raw("Transfer-Encoding: chunked\r\n\r\n4\r\nweig\r\n"))
	sourcetest.WantFault(t, err, fault.KindTransient, fault.SourceUnavailable)

	want := map[string][]byte{"m": []byte("weights")}
	sourcetest.WantFiles(t, open(), raw(fmt.Sprintf("X-Checksum-Sha256: %x\r\n\r\nweights", sha256.Sum256(want["m"]))), want)

	h2 := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		fmt.Fprint(w, "weights")
	}))
	h2.EnableHTTP2 = true
	h2.StartTLS()
	defer h2.Close()
	sourcetest.WantFiles(t, New(h2.Client().Transport, source.Credentials{}), h2.URL+"/m", want)
}

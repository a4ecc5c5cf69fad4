package web

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func open() source.Source { return New(netguard.Open().Transport(), source.Credentials{}) }

func content(w http.ResponseWriter, r *http.Request, data []byte) {
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}

func TestContract(t *testing.T) {
	for name, answer := range map[string]func(http.ResponseWriter, *http.Request, []byte){
		"well behaved": content,
		"refuses HEAD": func(w http.ResponseWriter, r *http.Request, data []byte) {
			if r.Method == http.MethodHead {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			content(w, r, data)
		},
		"ignores Range": func(w http.ResponseWriter, r *http.Request, data []byte) {
			r.Header.Del("Range")
			content(w, r, data)
		},
		"never says a length": func(w http.ResponseWriter, _ *http.Request, data []byte) {
			w.(http.Flusher).Flush()
			_, _ = w.Write(data)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var files sync.Map
			base := serve(t, func(w http.ResponseWriter, r *http.Request) {
				data, ok := files.Load(r.URL.Path[1:])
				if !ok {
					http.NotFound(w, r)
					return
				}
				w.Header().Set("ETag", fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE(data.([]byte))))
				answer(w, r, data.([]byte))
			})
			sourcetest.Run(t, sourcetest.Origin{
				Source: open(),
				Put: func(name string, data []byte) string {
					files.Store(name, data)
					return base + "/" + url.PathEscape(name)
				},
				Remove: func(name string) { files.Delete(name) },
			})
		})
	}
}

func TestPins(t *testing.T) {
	data := []byte("weights")
	sha, md := sha256.Sum256(data), md5.Sum(data)
	sha64, md64 := base64.StdEncoding.EncodeToString(sha[:]), base64.StdEncoding.EncodeToString(md[:])
	shaSum, mdSum := fmt.Sprintf("sha256:%x", sha), fmt.Sprintf("md5:%x", md)
	const date = "Mon, 02 Jan 2006 15:04:05 GMT"
	for _, c := range []struct {
		headers           []string
		noHead            bool
		version, checksum string
	}{
		{},
		{headers: []string{"ETag", `"a"`, "Last-Modified", date}, version: `"a"`},
		{headers: []string{"ETag", `W/"a"`, "Last-Modified", date}, version: date},
		{headers: []string{"ETag", `W/"a"`}},
		{headers: []string{"Repr-Digest", "unixsum=:AA==:, sha-256=:" + sha64 + ":"}, checksum: shaSum},
		{headers: []string{"Digest", "MD5=" + md64 + ",SHA-256=" + sha64}, checksum: shaSum, noHead: true},
		{headers: []string{"X-Checksum-Sha256", fmt.Sprintf("%X", sha), "Content-MD5", md64}, checksum: shaSum},
		{headers: []string{"Content-MD5", md64, "Digest", "sha-256=short"}, checksum: mdSum},
		{headers: []string{"Content-MD5", md64}, noHead: true},
	} {
		uri := serve(t, func(w http.ResponseWriter, r *http.Request) {
			for i := 0; i < len(c.headers); i += 2 {
				w.Header().Set(c.headers[i], c.headers[i+1])
			}
			if c.noHead && r.Method == http.MethodHead {
				w.WriteHeader(http.StatusMethodNotAllowed)
				return
			}
			content(w, r, data)
		}) + "/dir/m.bin?download=1"
		want := source.File{Path: "m.bin", Size: 7, Version: c.version, Checksum: c.checksum}
		if got := sourcetest.Pin(t, open(), uri); got != want {
			t.Errorf("%q: pinned %+v", c.headers, got)
		}
		if got, err := sourcetest.Read(t, open(), uri, want, 2, 5); string(got) != "ights" {
			t.Errorf("%q: read %q, error %v", c.headers, got, err)
		}
		if want.Version == date {
			want.Version = "Sun, 01 Jan 2006 15:04:05 GMT"
			_, err := sourcetest.Read(t, open(), uri, want, 0, 7)
			sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceChanged, date)
		}
	}
}

func TestWholeFileIsAPlainGetAndIsNotDecompressed(t *testing.T) {
	uri := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != "" || r.Header.Get("Accept-Encoding") != "identity" {
			t.Errorf("headers: %v", r.Header)
		}
		w.Header().Set("Content-Encoding", "gzip")
		fmt.Fprint(w, "as stored")
	}) + "/m.tgz"
	f := sourcetest.Pin(t, open(), uri)
	if got, err := sourcetest.Read(t, open(), uri, f, 0, f.Size); string(got) != "as stored" {
		t.Errorf("read %q, error %v", got, err)
	}
}

func TestStatuses(t *testing.T) {
	for code, reason := range map[int]fault.Reason{
		404: fault.SourceNotFound, 410: fault.SourceNotFound, 401: fault.SourceDenied, 403: fault.SourceDenied, 400: fault.InvalidSource,
		408: fault.SourceUnavailable, 429: fault.SourceUnavailable, 500: fault.SourceUnavailable, 503: fault.SourceUnavailable,
	} {
		uri := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(code)
		}) + "/m"
		kind, after := fault.KindPermanent, time.Duration(0)
		if reason == fault.SourceUnavailable {
			kind, after = fault.KindTransient, 7*time.Second
		}
		_, pinErr := open().Resolve(t.Context(), uri)
		_, readErr := sourcetest.Read(t, open(), uri, source.File{Size: 1}, 0, 1)
		for _, err := range []error{pinErr, readErr} {
			sourcetest.WantFault(t, err, kind, reason, uri, fmt.Sprint(code))
			if got := fault.Of(err).After; got != after {
				t.Errorf("%d: After is %s", code, got)
			}
		}
	}
}

func TestErrorsHoldNoSecret(t *testing.T) {
	signed := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || r.Referer() != "" {
			t.Errorf("another host was sent %v", r.Header)
		}
		if r.URL.Path == "/MARKER/reset" {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, r.RequestURI, http.StatusForbidden)
	})
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "MARKER" {
			t.Errorf("the URL's own host got the password %q", password)
		}
		if r.URL.Path == "/garbled" {
			conn, _, _ := w.(http.Hijacker).Hijack()
			fmt.Fprint(conn, "HTTP/1.1 302 Found\r\nLocation /x?sig=MARKER\r\n\r\n")
			conn.Close()
			return
		}
		w.Header().Set("Location", map[string]string{
			"/denied": signed + "/MARKER/denied?sig=MARKER", "/reset": signed + "/MARKER/reset?sig=MARKER",
			"/malformed": signed + "/%MARKER", "/scheme": "file:///MARKER", "/loop": "/loop?MARKER", "/dir": "/dir/",
		}[r.URL.Path])
		w.WriteHeader(http.StatusFound)
	})
	base = strings.Replace(base, "://", "://user:MARKER@", 1)
	for path := range strings.FieldsSeq("/denied /reset /malformed /scheme /loop /garbled /dir / /%zz") {
		_, err := open().Resolve(t.Context(), base+path+"?token=MARKER")
		if err == nil || strings.Contains(err.Error(), "MARKER") || fault.Of(err).Reason == fault.InternalError {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestFollowsRedirectsAndKeepsTheName(t *testing.T) {
	cdn := serve(t, func(w http.ResponseWriter, r *http.Request) { content(w, r, []byte("weights")) })
	uri := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, cdn+"/blob", http.StatusFound) }) + "/m.bin"
	f := sourcetest.Pin(t, open(), uri)
	if got, err := sourcetest.Read(t, open(), uri, f, 1, 2); f.Path != "m.bin" || string(got) != "ei" {
		t.Errorf("%+v: read %q, error %v", f, got, err)
	}
	_, err := New(new(netguard.Guard).Transport(), source.Credentials{}).Resolve(t.Context(), uri)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.Forbidden, uri, "sources.allowAddresses")
}

func TestSilenceIsBounded(t *testing.T) {
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/body" {
			w.(http.Flusher).Flush()
			if r.Method == http.MethodHead {
				return
			}
		}
		<-r.Context().Done()
	})
	for _, path := range []string{"/headers", "/body"} {
		_, err := origin{Client: Client{netguard.Open().Transport(), 100 * time.Millisecond}}.Resolve(t.Context(), base+path)
		sourcetest.WantFault(t, err, fault.KindTransient, fault.SourceUnavailable, "no answer")
	}
}

func TestPrivateAuthority(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { content(w, r, []byte("weights")) }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	_, err := open().Resolve(t.Context(), server.URL+"/m")
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceUnavailable, "127.0.0.1", "SSL_CERT_FILE")

	ca := t.TempDir() + "/ca.pem"
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SSL_CERT_FILE", ca)
	if f := sourcetest.Pin(t, open(), server.URL+"/m"); f.Size != 7 {
		t.Errorf("pinned %+v", f)
	}
}

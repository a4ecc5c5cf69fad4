package buckettest

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
)

// StandIn is what every store's stand-in can do.
type StandIn interface {
	Vars() map[string]string
	Put(key string, data []byte) string
	Remove(key string)
	Expire()
	Requests() int64
	FailDownloads(...Fault)
	OnRequest(Fault)
}

// Store is a source and its stand-in.
type Store struct {
	New   func(transport *http.Transport, creds source.Credentials, maxFiles int) source.Source
	Start func(t testing.TB, o Options) StandIn
	URI   func(key string) string
	// Endpoint is the one of the stand-in's Vars that is no credential.
	Endpoint string
}

// Run checks the contracts of sourcetest, and what is asked of every object store beyond them.
func Run(t *testing.T, store Store) {
	for name, o := range map[string]Options{"unversioned": {PageSize: 7}, "versioned": {PageSize: 7, Versioned: true}} {
		t.Run(name, func(t *testing.T) {
			server, src := store.start(t, o)
			origin := sourcetest.Origin{Source: src, Put: server.Put, Remove: server.Remove, Dir: store.URI, Markers: true}
			sourcetest.Run(t, origin)
			sourcetest.RunDirectories(t, origin)
		})
	}
	t.Run("pins", store.pins)
	t.Run("listings", store.listings)
	t.Run("access", store.access)
	t.Run("faults", store.faults)
	t.Run("odd servers", store.oddServers)
}

func (s Store) start(t *testing.T, o Options) (StandIn, source.Source) {
	server := s.Start(t, o)
	return server, s.New(Transport(t), source.Credentials{Vars: server.Vars()}, 100)
}

func (s Store) pins(t *testing.T) {
	for _, versioned := range []bool{false, true} {
		server, src := s.start(t, Options{Versioned: versioned})
		uri := server.Put("a.bin", []byte("one"))
		f := sourcetest.Pin(t, src, uri)
		if f.Retained != versioned || f.Version == "" || f.Checksum != "md5:f97c5d29941bfb1b2fdab0874906ab82" {
			t.Errorf("versioned is %t, and the pin is %+v", versioned, f)
		}
		server.Put("a.bin", []byte("two"))
		server.Expire()
		_, err := sourcetest.Read(t, src, uri, f, 0, 3)
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceChanged, uri)
		server.FailDownloads(IgnoreConditions)
		_, err = sourcetest.Read(t, src, uri, f, 0, 3)
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceChanged, uri)
	}
}

func (s Store) listings(t *testing.T) {
	server, src := s.start(t, Options{PageSize: 40})
	for _, key := range []string{"m/sub", "m/sub_$folder$", "m/sub/a"} {
		server.Put(key, nil)
	}
	sourcetest.WantFiles(t, src, s.URI("m"), map[string][]byte{"sub/a": nil})
	sourcetest.WantFiles(t, src, s.URI(""), map[string][]byte{"m/sub/a": nil})

	for i, name := range []string{"../out", "/root", "a//b", "a/./b"} {
		server.Put(fmt.Sprintf("unsafe%d/%s", i, name), []byte("x"))
		_, err := src.Resolve(t.Context(), s.URI(fmt.Sprint("unsafe", i)))
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidSource, name)
	}
	_, err := src.Resolve(t.Context(), s.URI("m/../unsafe0"))
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidSource)

	for i := range 100 {
		server.Put(fmt.Sprint("full/", i), nil)
	}
	if listing, err := src.Resolve(t.Context(), s.URI("full")); err != nil || len(listing.Files) != 100 {
		t.Errorf("at the limit: %d files, error %v", len(listing.Files), err)
	}
	server.Put("full/more", nil)
	_, err = src.Resolve(t.Context(), s.URI("full"))
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.LimitExceeded, "limits.modelFiles")
}

func (s Store) access(t *testing.T) {
	want := map[string][]byte{"a.bin": []byte("a")}
	anonymous := func(o Options) source.Source {
		server := s.Start(t, o)
		server.Put("m/a.bin", want["a.bin"])
		return s.New(Transport(t), source.Credentials{Vars: map[string]string{s.Endpoint: server.Vars()[s.Endpoint]}}, 100)
	}
	sourcetest.WantFiles(t, anonymous(Options{Public: true}), s.URI("m"), want)
	sourcetest.WantFiles(t, anonymous(Options{PublicObjects: true}), s.URI("m/a.bin"), want)
	for _, o := range []Options{{}, {PublicObjects: true}} {
		_, err := anonymous(o).Resolve(t.Context(), s.URI("m"))
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceDenied, s.URI("m"), "name a Secret")
	}

	server := s.Start(t, Options{})
	guard, _ := netguard.New(nil)
	_, err := s.New(guard.Transport(), source.Credentials{Vars: server.Vars()}, 100).Resolve(t.Context(), s.URI("m"))
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.Forbidden, s.URI("m"), "sources.allowAddresses")
	if server.Requests() != 0 {
		t.Error("a request got past the guard")
	}
}

func (s Store) faults(t *testing.T) {
	server, src := s.start(t, Options{})
	data := sourcetest.Bytes(1, 100_000)
	uri := server.Put("a.bin", data)
	f := sourcetest.Pin(t, src, uri)
	read := func() error {
		got, err := sourcetest.Read(t, src, uri, f, 50_000, 40_000)
		if err == nil && !bytes.Equal(got, data[50_000:90_000]) {
			t.Error("read the wrong bytes")
		}
		return err
	}

	before := server.Requests()
	server.FailDownloads(Status(http.StatusTooManyRequests, "7"), CutAfter(1000), IgnoreRange)
	err := read()
	sourcetest.WantFault(t, err, fault.KindTransient, fault.SourceUnavailable, uri, "429")
	if after := fault.Of(err).After; after != 7*time.Second {
		t.Errorf("Retry-After became %s", after)
	}
	sourcetest.WantFault(t, read(), fault.KindTransient, fault.SourceUnavailable, uri)
	if err := read(); err != nil || server.Requests() != before+3 {
		t.Errorf("three reads took %d requests, error %v", server.Requests()-before, err)
	}

	for _, outage := range []Fault{Reset, Status(http.StatusServiceUnavailable, "")} {
		server.OnRequest(outage)
		_, err = src.Resolve(t.Context(), uri)
		sourcetest.WantFault(t, err, fault.KindTransient, fault.SourceUnavailable, uri)
	}

	server.OnRequest(func(w http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
		if r.URL.Path == "/elsewhere" {
			t.Error("followed a redirect")
		}
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	sourcetest.WantFault(t, read(), fault.KindPermanent, fault.InvalidSource, "307")
}

// WantNoSecret forces every kind of error, and fails if one shows a value of
// a stand-in's credentials, which all start alike, or a signature.
func WantNoSecret(t *testing.T, server StandIn, src source.Source, uri string) {
	t.Helper()
	f := sourcetest.Pin(t, src, uri)
	garble := func(w http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprintf(conn, "%s%s\r\n\r\n", r.URL, r.Header.Get("Authorization"))
			conn.Close()
		}
	}
	defer server.OnRequest(nil)
	for _, failure := range []Fault{Reset, garble, Status(400, ""), Status(403, ""), Status(404, ""), Status(500, "")} {
		server.OnRequest(failure)
		_, resolveErr := src.Resolve(t.Context(), uri)
		_, readErr := sourcetest.Read(t, src, uri, f, 0, f.Size)
		for _, err := range []error{resolveErr, readErr} {
			if err == nil || strings.Contains(err.Error(), "slipway-test-") || strings.Contains(err.Error(), "Signature=") {
				t.Errorf("want an error with no secret, got %v", err)
			}
		}
	}
}

// lengthless answers a HEAD with no Content-Length, as some proxies do.
type lengthless struct{ http.ResponseWriter }

func (w lengthless) WriteHeader(code int) {
	w.Header().Del("Content-Length")
	w.ResponseWriter.WriteHeader(code)
}

func (w lengthless) Write([]byte) (int, error) { return 0, nil }

func (s Store) oddServers(t *testing.T) {
	server, src := s.start(t, Options{})
	uri := server.Put("m/a.bin", []byte("weights"))
	server.OnRequest(func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if r.Method == http.MethodHead {
			w = lengthless{w}
			defer w.Header().Del("Content-Length")
		}
		next(w, r)
	})
	sourcetest.WantFiles(t, src, s.URI("m"), map[string][]byte{"a.bin": []byte("weights")})
	if listing, err := src.Resolve(t.Context(), uri); err == nil && listing.Bytes() != 7 {
		t.Errorf("an object of unknown size is pinned as %+v", listing)
	}

	server.OnRequest(func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, "<html><body>Please sign in</body></html>")
	})
	_, err := src.Resolve(t.Context(), uri)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.Unsupported, "web page")
}

package yatai

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/internal/source/yatai/yataitest"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/pkg/events"
)

const key = "models/iris:v1"

func archive(seed byte) []byte {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	_ = w.WriteHeader(&tar.Header{Name: "./weights", Size: 600_000})
	_, _ = w.Write(sourcetest.Bytes(seed, 600_000))
	w.Close()
	return packed.Bytes()
}

func as(vars map[string]string) source.Source {
	return New(&http.Transport{DisableKeepAlives: true}, source.Credentials{Vars: vars})
}

func count(s *yataitest.Server, part string) int {
	return len(slices.DeleteFunc(s.Requests(), func(r yataitest.Request) bool { return !strings.Contains(r.Method+" "+r.Path, part) }))
}

func TestEachStrategyFetchesAndNoticesANewUpload(t *testing.T) {
	for _, strategy := range []yataitest.Strategy{yataitest.Presigned, yataitest.Proxy, ""} {
		s := yataitest.Start(t, "127.0.0.1", strategy)
		src, uri, dir := as(s.Vars()), s.Put(key, archive(1)), t.TempDir()
		file := sourcetest.Pin(t, src, uri)
		if again := sourcetest.Pin(t, as(s.Vars()), strings.ToUpper(uri)); again != file || count(s, "/download") > 1 {
			t.Errorf("%q: pinned %+v, then %+v, with %d downloads", strategy, file, again, count(s, "/download"))
		}
		req := transfer.Request{URI: uri, Listing: source.Listing{Files: []source.File{file}}, Unpack: true}
		result, err := transfer.Engine{Source: src, RangeBytes: 100_000}.Fetch(t.Context(), req, dir, nil)
		if got, _ := os.ReadFile(filepath.Join(dir, "weights")); err != nil || !bytes.Equal(got, sourcetest.Bytes(1, 600_000)) || result.Verified != events.VerifiedSize {
			t.Fatalf("%q: fetched %+v (error: %v)", strategy, result, err)
		}
		if got, err := sourcetest.Read(t, src, uri, file, 1000, 10); !bytes.Equal(got, archive(1)[1000:1010]) {
			t.Errorf("%q: a range is %x (error: %v)", strategy, got, err)
		}
		if signings := count(s, "PATCH"); signings != map[yataitest.Strategy]int{yataitest.Presigned: 2}[strategy] {
			t.Errorf("%q: two sources had %d URLs signed", strategy, signings)
		}
		s.Put(key, archive(2))
		_, err = sourcetest.Read(t, src, uri, file, 0, file.Size)
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceChanged, uri)
		if now := sourcetest.Pin(t, src, uri); now.Version == file.Version || strings.Contains(fmt.Sprint(now), yataitest.Signature) {
			t.Errorf("%q: the new upload is pinned as %+v", strategy, now)
		}
	}
}

func TestAnExpiredURLIsSignedAgainAndNeverShown(t *testing.T) {
	s := yataitest.Start(t, "127.0.0.1", yataitest.Presigned)
	src, uri := as(s.Vars()), s.Put(key, archive(1))
	file := sourcetest.Pin(t, src, uri)
	s.Expire()
	if got, err := sourcetest.Read(t, src, uri, file, 0, file.Size); !bytes.Equal(got, archive(1)) {
		t.Fatalf("after the expiry: %v", err)
	}
	for status, reason := range map[int]fault.Reason{403: fault.SourceDenied, 404: fault.SourceNotFound, 503: fault.SourceUnavailable, 0: fault.SourceUnavailable} {
		s.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			switch {
			case !strings.Contains(r.URL.Path, yataitest.Signature):
				next.ServeHTTP(w, r)
			case status == 0:
				panic(http.ErrAbortHandler)
			default:
				http.Error(w, r.URL.String(), status)
			}
		})
		if _, err := sourcetest.Read(t, src, uri, file, 0, 1); err == nil || fault.Of(err).Reason != reason || strings.Contains(err.Error(), yataitest.Signature) {
			t.Errorf("%d ended in %v", status, err)
		}
	}
}

func TestHeadersGoToYataiAlone(t *testing.T) {
	s := yataitest.Start(t, "127.0.0.1", yataitest.Presigned)
	uri := s.Put(key, archive(1))
	src := as(map[string]string{
		EndpointVariable: s.URL + "/api/v1/", TokenVariable: yataitest.ComponentToken, ClusterVariable: "east", OrganizationVariable: "acme", "YATAI_NGC_ORG": "ngc",
	})
	sourcetest.Pin(t, src, uri)
	s.SetStrategy(yataitest.Proxy)
	s.Put(key, archive(2))
	s.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/download") {
			http.Redirect(w, r, fmt.Sprintf("%s/%s/%s?signature=%[2]s-0", s.StoreURL, yataitest.Signature, key), http.StatusFound)
			return
		}
		next.ServeHTTP(w, r)
	})
	sourcetest.Pin(t, src, uri)
	for _, r := range s.Requests()[1:] {
		got, want := r.Header.Get("X-Yatai-Api-Token")+r.Header.Get("X-Yatai-Organization")+r.Header.Get("Nv-Ngc-Org")+r.Header.Get("Nv-Actor-Id"), ""
		if !r.Store {
			want = "yatai-image-builder:east:" + yataitest.ComponentToken + "acme" + "ngc" + "default"
		}
		if got != want {
			t.Errorf("%s got the headers %q", r.Path, got)
		}
	}
	if count(s, yataitest.Signature) != 2 {
		t.Error("the store was not reached both ways")
	}
}

func TestFailuresAreClassified(t *testing.T) {
	s := yataitest.Start(t, "127.0.0.1", yataitest.Proxy)
	uri := s.Put(key, archive(1))
	check := func(vars map[string]string, uri string, kind fault.Kind, reason fault.Reason, word string) {
		t.Helper()
		_, err := as(vars).Resolve(t.Context(), uri)
		if sourcetest.WantFault(t, err, kind, reason, word); strings.Contains(err.Error(), "MARKER") {
			t.Errorf("the token is in %v", err)
		}
	}
	check(nil, uri, fault.KindPermanent, fault.CredentialsNotFound, "yatai.endpoint")
	check(s.Vars(), "yatai://models/../x:1", fault.KindPermanent, fault.InvalidSource, "NAME:VERSION")
	check(s.Vars(), BentoURI("iris:v1"), fault.KindPermanent, fault.SourceNotFound, "yatai://bentos/iris:v1")
	check(map[string]string{EndpointVariable: s.URL, TokenVariable: "MARKER"}, uri, fault.KindPermanent, fault.SourceDenied, TokenVariable)
	check(map[string]string{EndpointVariable: s.URL, TokenVariable: "MARKER\n2"}, uri, fault.KindPermanent, fault.InvalidSource, "control character")
	s.SetStatus(key, "uploading")
	check(s.Vars(), uri, fault.KindTransient, fault.SourceUnavailable, "uploading")
	s.SetStatus(key, "failed")
	check(s.Vars(), uri, fault.KindPermanent, fault.SourceNotFound, "push it again")
	s.Put(key, archive(1)[:4096])
	check(s.Vars(), uri, fault.KindTransient, fault.SourceUnavailable, "broke off")
	s.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) })
	check(s.Vars(), uri, fault.KindTransient, fault.SourceUnavailable, "502")
	s.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, "<html>") })
	check(s.Vars(), uri, fault.KindPermanent, fault.InvalidSource, "not Yatai's")
}

func TestAProxiedDownloadIsHeldToTheOneThatWasMeasured(t *testing.T) {
	s := yataitest.Start(t, "127.0.0.1", yataitest.Proxy)
	src, uri := as(s.Vars()), s.Put(key, archive(1))
	file := sourcetest.Pin(t, src, uri)
	send := func(data []byte) error {
		s.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/download") {
				_, _ = w.Write(data)
				return
			}
			next.ServeHTTP(w, r)
		})
		_, err := sourcetest.Read(t, src, uri, file, 0, file.Size)
		return err
	}
	sourcetest.WantFault(t, send(archive(1)[:100_000]), fault.KindTransient, fault.SourceUnavailable)
	sourcetest.WantFault(t, send(archive(2)), fault.KindPermanent, fault.SourceChanged)
	if sourcetest.Pin(t, src, uri) == file {
		t.Error("the refuted measurement was pinned again")
	}
}

type handlerTransport http.HandlerFunc

func (h handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h(w, r)
	return w.Result(), nil
}

func TestRegistrationRepeatsThroughFailures(t *testing.T) {
	cfg := config.Default()
	Register(t.Context(), cfg, zerolog.Nop()) // It returns, having no server.
	cfg.Yatai.Endpoint, cfg.Yatai.Token = "https://yatai.invalid", "MARKER"
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 11*time.Minute)
		defer cancel()
		var calls []string
		var logged bytes.Buffer
		keepRegistered(ctx, handlerTransport(func(w http.ResponseWriter, r *http.Request) {
			var body map[string]any
			_ = json.NewDecoder(r.Body).Decode(&body)
			calls = append(calls, fmt.Sprintln(r.Method, r.URL.Path, r.Header.Get("X-Yatai-Api-Token"), body["name"], body["kube_namespace"]))
			if len(calls) == 1 {
				w.WriteHeader(http.StatusForbidden)
			}
		}), cfg, zerolog.New(&logged))
		want := "POST /api/v1/clusters/default/yatai_components yatai-image-builder:default:MARKER image-builder slipway-system\n"
		if !slices.Equal(calls, []string{want, want, want}) || strings.Count(logged.String(), "\n") != 1 || strings.Contains(logged.String(), "MARKER") {
			t.Errorf("the calls are %q, and the log is %s", calls, &logged)
		}
	})
}

package registry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/registry"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/pkg/events"
)

const amd64 = "linux/amd64"

func imageFor(platform string) v1.Image {
	img := rt.Must(random.Image(64, 1))
	file, p := rt.Must(img.ConfigFile()), rt.Must(v1.ParsePlatform(platform))
	file.OS, file.Architecture, file.Variant = p.OS, p.Architecture, p.Variant
	return rt.Must(mutate.ConfigFile(img, file))
}

// dockerConfig gives the test a Docker config of its own.
func dockerConfig(t *testing.T, content []byte) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	writeFile(t, filepath.Join(dir, "config.json"), string(content))
}

func dockerLogin(t *testing.T, host, user, password string) {
	t.Helper()
	dockerConfig(t, configFor(host, user, password))
}

func TestAdmit(t *testing.T) {
	client := rt.NewClient(t, config.Registry{Address: "reg.example/ml", Username: "u", Shared: []string{"library", "bases/python/"}})
	if got := client.Repository(events.ModelService("team-a", "iris")); got != "reg.example/ml/team-a/iris" {
		t.Errorf("repository %s", got)
	}
	for _, ref := range []string{
		"reg.example/ml/team-a/iris:v1", "reg.example/ml/team-a/x/y", "reg.example/ml/busybox", "reg.example/ml/library/python:3",
		"reg.example/ml/bases/python", "reg.example/ml/bases/python/slim", "reg.example/ml-other/team-b/x", "other.example/ml/team-b/x",
		"python:3.13", "reg.example/ml/team-a/iris:v1@sha256:" + strings.Repeat("a", 64),
	} {
		if err := client.Admit("team-a", ref); err != nil {
			t.Errorf("%s: %v", ref, err)
		}
	}
	for _, ref := range []string{
		"reg.example/ml/team-b/x", "reg.example/ml/team-ab/x", "reg.example/ml/library2/x", "reg.example/ml/bases/go",
		"reg.example/ml/slipway_system/init", "REG.example/ml/team-b/x", "reg.example:443/ml/team-b/x", "reg.example./ml/team-b/x",
	} {
		t.Run(ref, func(t *testing.T) {
			rt.WantFault(t, client.Admit("team-a", ref), fault.KindPermanent, fault.Forbidden, "registry.shared")
		})
	}
	for _, ref := range []string{
		"", "Python", "a b", "https://reg.example/x", "reg.example/x@sha256:short", "reg.example/ml/team-a/../team-b/x",
		"reg.example//ml/team-b/x", "reg.example/ml/team-a/x:..", "me:hunter2@reg.example/x",
	} {
		t.Run(ref, func(t *testing.T) {
			err := client.Admit("team-a", ref)
			rt.WantFault(t, err, fault.KindPermanent, fault.InvalidDocument)
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the password is in %q", err)
			}
		})
	}
}

func TestBadAddress(t *testing.T) {
	for _, address := range []string{"", "registry", "https://reg.example", "reg.example/Upper"} {
		_, err := registry.New(config.Registry{Address: address}, netguard.Open())
		if err == nil || !strings.Contains(err.Error(), "registry.address") {
			t.Errorf("%q: got %v", address, err)
		}
	}
}

func TestPin(t *testing.T) {
	reg := rt.Start(t)
	images := map[string]v1.Image{}
	var index v1.ImageIndex = empty.Index
	for _, platform := range []string{"linux/amd64/v3", amd64, "linux/arm64/v8", "unknown/unknown"} {
		images[platform] = imageFor(platform)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: images[platform], Descriptor: v1.Descriptor{Platform: rt.Must(v1.ParsePlatform(platform))},
		})
	}
	multi, single := reg.Push(t, "a/app:multi", index), reg.Push(t, "a/app:single", images[amd64])
	for _, c := range [][3]string{{multi, amd64, amd64}, {multi, "linux/arm64", "linux/arm64/v8"}, {single, amd64, amd64}} {
		want := reg.Config.Address + "/a/app@" + rt.Must(images[c[2]].Digest()).String()
		if got, err := reg.Client.Pin(t.Context(), "a", c[0], c[1]); got != want {
			t.Errorf("%v: got %s, %v; want %s", c, got, err, want)
		}
		if ok, err := reg.Client.Exists(t.Context(), "a", want); !ok {
			t.Errorf("%s does not exist: %v", want, err)
		}
	}

	_, err := reg.Client.Pin(t.Context(), "a", multi, "linux/s390x")
	rt.WantFault(t, err, fault.KindPermanent, fault.InvalidImage, "(it has linux/amd64, linux/amd64/v3, linux/arm64/v8)")
	_, err = reg.Client.Pin(t.Context(), "a", single, "linux/arm64")
	rt.WantFault(t, err, fault.KindPermanent, fault.InvalidImage, "(it has linux/amd64)")
	_, err = reg.Client.Pin(t.Context(), "b", single, amd64)
	rt.WantFault(t, err, fault.KindPermanent, fault.Forbidden)
	absent := reg.Config.Address + "/a/app:absent"
	_, err = reg.Client.Pin(t.Context(), "a", absent, amd64)
	rt.WantFault(t, err, fault.KindPermanent, fault.ImageNotFound, absent)
	if ok, err := reg.Client.Exists(t.Context(), "a", absent); ok || err != nil {
		t.Errorf("an absent image: %v, %v", ok, err)
	}
}

func TestFailuresAreNeverReadAsAbsence(t *testing.T) {
	reg := rt.Start(t)
	ref := reg.Push(t, "a/app:v1", imageFor(amd64))
	other := rt.NewClient(t, config.Registry{Address: "platform.example", Username: "u"})
	for status, reasons := range map[int][2]fault.Reason{
		401: {fault.RegistryDenied, fault.RegistryDenied},
		403: {fault.RegistryDenied, fault.RegistryDenied},
		429: {fault.RegistryUnavailable, fault.SourceUnavailable},
		503: {fault.RegistryUnavailable, fault.SourceUnavailable},
		0:   {fault.RegistryUnavailable, fault.SourceUnavailable},
	} {
		reg.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			switch {
			case r.URL.Path == "/v2/":
				next.ServeHTTP(w, r)
				return
			case status == 0:
				panic(http.ErrAbortHandler)
			case status == http.StatusTooManyRequests:
				w.Header().Set("Retry-After", "7")
			}
			w.WriteHeader(status)
		})
		for i, client := range []*registry.Client{reg.Client, other} {
			kind := fault.KindTransient
			if reasons[i] == fault.RegistryDenied {
				kind = fault.KindPermanent
			}
			_, err := client.Exists(t.Context(), "a", ref)
			rt.WantFault(t, err, kind, reasons[i], reg.Config.Address)
			if after := fault.Of(err).After; status == http.StatusTooManyRequests && after != 7*time.Second {
				t.Errorf("Retry-After became %s", after)
			}
		}
	}

	reg.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { http.NotFound(w, r) })
	_, err := rt.NewClient(t, reg.Config).Exists(t.Context(), "a", ref)
	rt.WantFault(t, err, fault.KindTransient, fault.RegistryUnavailable)

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := reg.Client.Exists(cancelled, "a", ref); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
}

func TestChangedPasswordNeedsNoRestart(t *testing.T) {
	reg := rt.Start(t)
	var password atomic.Value
	reg.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if _, got, _ := r.BasicAuth(); got == password.Load() {
			reg.Public(w, r, next)
			return
		}
		next.ServeHTTP(w, r)
	})
	address := reg.Config.Address
	client := rt.NewClient(t, config.Registry{Address: address, PlainHTTP: true})
	push := func() error {
		_, err := client.Push(t.Context(), address+"/a/app", imageFor(amd64), registry.PushOptions{})
		return err
	}
	for _, current := range []string{"first", "second"} {
		password.Store(current)
		dockerLogin(t, address, "me", current)
		if err := push(); err != nil {
			t.Fatalf("with the %s password: %v", current, err)
		}
	}
	password.Store("third")
	rt.WantFault(t, push(), fault.KindPermanent, fault.RegistryDenied, "registry.password")
}

func TestCredentialsGoOnlyToThePlatformsPrefix(t *testing.T) {
	own, other := rt.Start(t), rt.Start(t)
	cfg := own.Config
	cfg.Address += "/ml"
	client := rt.NewClient(t, cfg)
	inside := own.Push(t, "ml/a/app:v1", imageFor(amd64))
	if _, err := client.Pin(t.Context(), "a", inside, amd64); err != nil {
		t.Fatal(err)
	}
	for _, reg := range []*rt.Registry{own, other} {
		ref := reg.Push(t, "elsewhere/app:v1", imageFor(amd64))
		dockerLogin(t, reg.Config.Address, cfg.Username, cfg.Password)
		var public atomic.Bool
		reg.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Header.Get("Authorization") != "" {
				t.Errorf("%s was sent credentials", r.URL)
			}
			if public.Load() {
				r.SetBasicAuth(cfg.Username, cfg.Password)
			}
			next.ServeHTTP(w, r)
		})
		_, err := client.Pin(t.Context(), "a", ref, amd64)
		rt.WantFault(t, err, fault.KindPermanent, fault.RegistryDenied, "without credentials")
		public.Store(true)
		if _, err := client.Pin(t.Context(), "a", ref, amd64); err != nil {
			t.Error(err)
		}
	}
}

func TestOnlyOtherRegistriesAreGuarded(t *testing.T) {
	own, other := rt.Start(t), rt.Start(t)
	client := rt.Must(registry.New(own.Config, rt.Must(netguard.New(nil))))
	if _, err := client.Pin(t.Context(), "a", own.Push(t, "busybox:1", imageFor(amd64)), amd64); err != nil {
		t.Error(err)
	}
	_, err := client.Pin(t.Context(), "a", other.Config.Address+"/app", amd64)
	rt.WantFault(t, err, fault.KindPermanent, fault.Forbidden, "sources.allowAddresses")
	if got := other.Requests(); len(got) > 0 {
		t.Errorf("it was sent %v", got)
	}
}

func TestPlainHTTPIsOptIn(t *testing.T) {
	reg := rt.Start(t)
	cfg := reg.Config
	cfg.PlainHTTP = false
	_, err := rt.NewClient(t, cfg).Exists(t.Context(), "a", cfg.Address+"/a/app")
	rt.WantFault(t, err, fault.KindTransient, fault.RegistryUnavailable, "registry.plainHTTP")
	if got := reg.Requests(); len(got) > 0 {
		t.Errorf("sent in clear text: %v", got)
	}
}

func TestTokensAreReusedAndRenewed(t *testing.T) {
	reg := rt.Start(t)
	var generation atomic.Int32
	reg.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		token := fmt.Sprint("token-", generation.Load())
		switch _, password, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && password == reg.Config.Password:
			fmt.Fprintf(w, `{"token": %q}`, token)
		case r.Header.Get("Authorization") == "Bearer "+token:
			reg.Public(w, r, next)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	push := func() int {
		rt.Must(reg.Client.Push(t.Context(), reg.Config.Address+"/a/app", imageFor(amd64), registry.PushOptions{}))
		return reg.Requests().Count("/token")
	}
	push()
	if n := push(); n != 0 {
		t.Errorf("the second push asked for %d tokens", n)
	}
	generation.Add(1)
	if push() == 0 {
		t.Error("the expired token was not renewed")
	}
}

func TestSignedRedirectsStayOutOfErrors(t *testing.T) {
	const marker = "MARKER"
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the storage was sent credentials")
		}
		if r.URL.Path == "/reset" {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, r.URL.RawQuery, http.StatusForbidden)
	}))
	defer storage.Close()
	reg := rt.Start(t)
	ref := reg.Push(t, "a/app:v1", imageFor(amd64))
	for _, path := range []string{"/reset", "/denied", "/malformed%zz"} {
		reg.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if !strings.Contains(r.URL.Path, "/blobs/") {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Location", storage.URL+path+"?signature="+marker)
			w.WriteHeader(http.StatusTemporaryRedirect)
		})
		if _, err := reg.Client.Image(t.Context(), "a", ref); err == nil || strings.Contains(err.Error(), marker) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestLayersAreChecked(t *testing.T) {
	reg := rt.Start(t)
	img := rt.Must(reg.Client.Image(t.Context(), "a", reg.Push(t, "a/app:v1", imageFor(amd64))))
	layer := rt.Must(img.Layers())[0]
	size := rt.Must(layer.Size())
	read := func(sent int64) error {
		reg.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Content-Length", fmt.Sprint(size))
			_, _ = w.Write(make([]byte, sent))
		})
		body := rt.Must(layer.Compressed())
		defer body.Close()
		_, err := io.ReadAll(body)
		return err
	}
	rt.WantFault(t, read(size), fault.KindPermanent, fault.ChecksumMismatch)
	rt.WantFault(t, read(size/2), fault.KindTransient, fault.RegistryUnavailable)
}

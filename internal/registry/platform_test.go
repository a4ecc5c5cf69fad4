package registry_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/source"
)

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Error(err)
	}
	return path
}

func pushNew(t *testing.T, client *registry.Client, repository string) error {
	_, err := client.Push(t.Context(), repository, imageFor(amd64), registry.PushOptions{})
	return err
}

func TestPasswordFileChangesEvenDuringAPush(t *testing.T) {
	reg := rt.Start(t)
	file := writeFile(t, filepath.Join(t.TempDir(), "password"), "first\n")
	var password atomic.Value
	password.Store("first")
	reg.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if _, got, _ := r.BasicAuth(); got != password.Load() {
			next.ServeHTTP(w, r)
			return
		}
		if r.Method == http.MethodPost && password.CompareAndSwap("first", "second") {
			writeFile(t, file, "second\n")
		}
		reg.Public(w, r, next)
	})
	client := rt.NewClient(t, config.Registry{Address: reg.Config.Address, PlainHTTP: true, Username: "me", PasswordFile: file})
	artifacts := client.Artifacts("a")
	if err := artifacts.PutBlob(t.Context(), digestOfX, 1, strings.NewReader("x")); err != nil {
		t.Fatal(err)
	}
	if login := rt.Must(client.Login(t.Context(), "a", client.CacheRepository("a"))); login.Password != "second" {
		t.Errorf("an engine would get %+v", login)
	}

	password.Store("third")
	_, err := artifacts.Missing(t.Context(), []string{digestOfX})
	rt.WantFault(t, err, fault.KindPermanent, fault.RegistryDenied, "registry.passwordFile")
	writeFile(t, file, "")
	_, err = artifacts.Missing(t.Context(), []string{digestOfX})
	rt.WantFault(t, err, fault.KindTransient, fault.RegistryUnavailable, "registry.passwordFile", "empty")
	writeFile(t, file, "third")
	if missing, err := artifacts.Missing(t.Context(), []string{digestOfX}); len(missing) > 0 || err != nil {
		t.Errorf("with the third password: %v, %v", missing, err)
	}
}

const digestOfX = "sha256:2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881"

func TestNoRefusalIsTakenForAbsence(t *testing.T) {
	reg := rt.Start(t)
	ref, ctx := reg.Push(t, "a/app:v1", imageFor(amd64)), t.Context()
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden} {
		reg.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.URL.Path == "/v2/" {
				next.ServeHTTP(w, r)
				return
			}
			http.Error(w, `{"errors": [{"code": "NAME_UNKNOWN", "message": "not found"}]}`, status)
		})
		_, pin := reg.Client.Pin(ctx, "a", ref, amd64)
		_, digest := reg.Client.Digest(ctx, "a", ref)
		_, exists := reg.Client.Exists(ctx, "a", ref)
		_, missing := reg.Client.Artifacts("a").Missing(ctx, []string{digestOfX})
		_, listing := reg.Client.Artifacts("a").Listing(ctx, digestOfX)
		for _, err := range []error{pin, digest, exists, missing, listing, pushNew(t, reg.Client, reg.Config.Address+"/a/app")} {
			rt.WantFault(t, err, fault.KindPermanent, fault.RegistryDenied)
		}
	}

	// Nor is the 404 of a token service that goes away in the middle of a session.
	client := rt.NewClient(t, reg.Config)
	withTokens(reg, "", func(string, string) bool { return true })
	rt.Must(client.Digest(ctx, "a", ref))
	reg.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if r.URL.Path == "/token" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	_, err := client.Digest(ctx, "a", ref)
	rt.WantFault(t, err, fault.KindTransient, fault.RegistryUnavailable)
}

func TestImmutableTags(t *testing.T) {
	reg := rt.Start(t)
	var mu sync.Mutex
	written := map[string]bool{}
	var loseAnswer bool
	reg.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodPut || !strings.Contains(r.URL.Path, "/manifests/") {
			next.ServeHTTP(w, r)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		if written[r.URL.Path] {
			http.Error(w, `{"errors": [{"code": "TAG_INVALID", "message": "the tag is immutable"}]}`, http.StatusBadRequest)
			return
		}
		written[r.URL.Path] = true
		if loseAnswer {
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	})
	repository := reg.Config.Address + "/a/app"
	for _, lost := range []bool{false, true} {
		mu.Lock()
		loseAnswer = lost
		mu.Unlock()
		img := imageFor(amd64)
		want := repository + "@" + rt.Must(img.Digest()).String()
		listing := source.Listing{Commit: fmt.Sprint(lost)}
		push := func() {
			client := rt.NewClient(t, reg.Config)
			if got, err := client.Push(t.Context(), repository, img, registry.PushOptions{}); got != want {
				t.Errorf("with the answer lost %v: got %s, %v", lost, got, err)
			}
			if _, err := client.Artifacts("a").PutListing(t.Context(), listing); err != nil {
				t.Error(err)
			}
		}
		var racers sync.WaitGroup
		racers.Go(push)
		racers.Go(push)
		racers.Wait()
		reg.Requests()
		push()
		if requests := reg.Requests(); requests.Count("PUT")+requests.Count("POST") > 0 {
			t.Errorf("the worker that took over wrote again: %v", requests)
		}
	}
}

// bystander is another host, which grants a token to all and notes the logins that it is sent.
type bystander struct {
	host   string
	logins atomic.Int32
}

func startBystander(t *testing.T) *bystander {
	b := &bystander{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if _, _, ok := r.BasicAuth(); ok || strings.Contains(string(body), "refresh_token") {
			b.logins.Add(1)
		}
		if r.URL.Path == "/token" {
			fmt.Fprint(w, `{"token": "granted"}`)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(server.Close)
	// By name, since go-containerregistry refuses a realm at a private address by itself.
	b.host = strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	return b
}

func TestARequestsOwnHostNeverSeesThePlatformsPassword(t *testing.T) {
	own, theirs := rt.Start(t), startBystander(t)
	dockerLogin(t, theirs.host, own.Config.Username, own.Config.Password)
	repository := theirs.host + "/a/app"
	for _, cfg := range []config.Registry{own.Config, {Address: own.Config.Address, PlainHTTP: true}} {
		client := rt.NewClient(t, cfg).As(registry.Logins{Push: repository})
		_, err := client.Pin(t.Context(), "a", repository, amd64)
		rt.WantFault(t, err, fault.KindPermanent, fault.RegistryDenied)
		rt.WantFault(t, pushNew(t, client, repository), fault.KindPermanent, fault.RegistryDenied)
		if login := rt.Must(client.Login(t.Context(), "a", repository)); login.Password != "" {
			t.Error("an engine would get the password")
		}
	}
	if theirs.logins.Load() > 0 {
		t.Error("it was sent a login")
	}
}

func TestALoginFollowsNoRedirect(t *testing.T) {
	reg, other := rt.Start(t), startBystander(t)
	ref := reg.Push(t, "a/app:v1", imageFor(amd64))
	refreshToken := fmt.Appendf(nil, `{"auths": {%q: {"identitytoken": "refresh"}}}`, reg.Config.Address)
	dockerConfig(t, refreshToken)
	for _, path := range []string{"/v2/", "/token", "/v2/a/app/manifests/v1"} {
		reg.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			switch r.URL.Path {
			case path:
				http.Redirect(w, r, "http://"+other.host+path, http.StatusTemporaryRedirect)
			case "/token":
				fmt.Fprint(w, `{"token": "granted"}`)
			default:
				w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token"`)
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		platform := rt.NewClient(t, config.Registry{Address: "platform.test"})
		for _, client := range []*registry.Client{
			rt.NewClient(t, reg.Config),
			rt.NewClient(t, config.Registry{Address: reg.Config.Address, PlainHTTP: true, TokenHosts: []string{other.host}}),
			platform.As(registry.Logins{DockerConfigs: loginFor(reg, "")}),
			platform.As(registry.Logins{DockerConfigs: [][]byte{refreshToken}}),
		} {
			_, err := client.Pin(t.Context(), "a", ref, amd64)
			rt.WantFault(t, err, fault.KindPermanent, fault.RegistryDenied)
			if other.logins.Swap(0) > 0 {
				t.Errorf("a redirect of %s was sent the login", path)
			}
		}
	}
}

func TestATokenServiceElsewhereMustBeListed(t *testing.T) {
	reg, tokens := rt.Start(t), startBystander(t)
	ref := reg.Push(t, "a/app:v1", imageFor(amd64))
	withTokens(reg, tokens.host, nil)
	_, err := reg.Client.Pin(t.Context(), "a", ref, amd64)
	rt.WantFault(t, err, fault.KindPermanent, fault.RegistryDenied, tokens.host, "registry.tokenHosts")
	login := rt.Must(reg.Client.Login(t.Context(), "a", ref))
	challenge := &transport.Challenge{Scheme: "bearer", Insecure: true, Parameters: map[string]string{"realm": "http://" + tokens.host + "/token"}}
	_, err = transport.Exchange(t.Context(), rt.Must(name.NewRegistry(reg.Config.Address)), authn.FromConfig(login.AuthConfig), login.Confine(&http.Transport{}), nil, challenge)
	rt.WantFault(t, err, fault.KindPermanent, fault.RegistryDenied, "registry.tokenHosts")
	if tokens.logins.Load() > 0 {
		t.Error("it was sent the password")
	}

	cfg := reg.Config
	cfg.TokenHosts = []string{tokens.host}
	// A tenant's registry is trusted to name its own, as a node trusts it.
	tenant := rt.NewClient(t, config.Registry{Address: "platform.test"}).As(registry.Logins{DockerConfigs: loginFor(reg, "")})
	for _, client := range []*registry.Client{rt.NewClient(t, cfg), tenant} {
		if _, err := client.Pin(t.Context(), "a", ref, amd64); err != nil || tokens.logins.Swap(0) == 0 {
			t.Errorf("no login: %v", err)
		}
	}
}

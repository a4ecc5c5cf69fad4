package registry_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
)

func configFor(scope, user, password string) []byte {
	return fmt.Appendf(nil, `{"auths": {%q: {"username": %q, "password": %q}}}`, scope, user, password)
}

func loginFor(reg *rt.Registry, prefix string) [][]byte {
	return [][]byte{configFor(reg.Config.Address+prefix, reg.Config.Username, reg.Config.Password)}
}

// withTokens has a registry give bearer tokens, at realm if that is set, to those whom accept lets in.
func withTokens(reg *rt.Registry, realm string, accept func(user, password string) bool) {
	if realm == "" {
		realm = reg.Config.Address
	}
	reg.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch user, password, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && accept(user, password):
			fmt.Fprint(w, `{"token": "granted"}`)
		case r.Header.Get("Authorization") == "Bearer granted":
			reg.Public(w, r, next)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+realm+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
}

// installHelper puts on PATH a credential helper that gives a registry's login, and returns whether it has run.
func installHelper(t *testing.T, reg *rt.Registry) (config []byte, ran func() bool) {
	dir := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\n: > \"$0.ran\"\necho '{\"Username\": %q, \"Secret\": %q}'\n", reg.Config.Username, reg.Config.Password)
	if err := os.WriteFile(filepath.Join(dir, "docker-credential-test"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	return fmt.Appendf(nil, `{"credHelpers": {%q: "test"}}`, reg.Config.Address), func() bool {
		_, err := os.Stat(filepath.Join(dir, "docker-credential-test.ran"))
		return !errors.Is(err, os.ErrNotExist)
	}
}

func TestATenantsLoginServesOnlyThatTenant(t *testing.T) {
	own, private := rt.Start(t), rt.Start(t)
	inside, outside := private.Push(t, "team/base:v1", imageFor(amd64)), private.Push(t, "team-b/base:v1", imageFor(amd64))
	withTokens(private, "", func(_, password string) bool { return password == private.Config.Password })

	tenant := own.Client.As(registry.Logins{DockerConfigs: loginFor(private, "/team")})
	rt.Must(tenant.Image(t.Context(), "a", rt.Must(tenant.Pin(t.Context(), "a", inside, amd64))))
	if login := rt.Must(tenant.Login(t.Context(), "a", inside)); login.Password != private.Config.Password || !login.PlainHTTP {
		t.Errorf("an engine would get %+v", login)
	}
	_, err := tenant.Pin(t.Context(), "a", outside, amd64)
	rt.WantFault(t, err, fault.KindPermanent, fault.RegistryDenied, "without credentials", "imagePullSecrets")

	wrong := registry.Logins{DockerConfigs: [][]byte{configFor(private.Config.Address, "me", "hunter2")}}
	for _, other := range []*registry.Client{own.Client, own.Client.As(registry.Logins{}), own.Client.As(wrong), tenant.As(wrong)} {
		_, err := other.Exists(t.Context(), "b", inside)
		rt.WantFault(t, err, fault.KindPermanent, fault.RegistryDenied)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is in %q", err)
		}
	}

	// Even the platform's own password opens no other namespace's repository.
	theirs := own.Push(t, "b/app:v1", imageFor(amd64))
	_, err = own.Client.As(registry.Logins{DockerConfigs: loginFor(own, "")}).Login(t.Context(), "a", theirs)
	rt.WantFault(t, err, fault.KindPermanent, fault.Forbidden)
}

func TestHelpersRunOnlyForTheUserAndThePlatform(t *testing.T) {
	own, private := rt.Start(t), rt.Start(t)
	ref := private.Push(t, "a/app:v1", imageFor(amd64))
	helped, ran := installHelper(t, private)
	dockerConfig(t, helped)

	pod := rt.Must(registry.OpenAsUser(private.Config.Address, []string{private.Config.Address}, [][]byte{helped}))
	for _, client := range []*registry.Client{own.Client.As(registry.Logins{DockerConfigs: [][]byte{helped}}), pod} {
		_, err := client.Pin(t.Context(), "a", ref, amd64)
		rt.WantFault(t, err, fault.KindPermanent, fault.RegistryDenied)
	}
	if ran() {
		t.Fatal("a tenant's config ran a helper")
	}

	user := own.Client.As(registry.Logins{Ambient: true})
	for _, client := range []*registry.Client{user, rt.NewClient(t, config.Registry{Address: private.Config.Address, PlainHTTP: true})} {
		if _, err := client.Pin(t.Context(), "a", ref, amd64); err != nil {
			t.Error(err)
		}
	}

	t.Setenv("PATH", t.TempDir())
	private.Intercept(private.Public)
	if _, err := own.Client.As(registry.Logins{Ambient: true}).Pin(t.Context(), "a", ref, amd64); err != nil {
		t.Errorf("a public image, with the helper gone: %v", err)
	}
}

func TestPushToARequestsOwnRepository(t *testing.T) {
	own, private := rt.Start(t), rt.Start(t)
	repository := private.Config.Address + "/team/app"
	pullOnly := configFor(repository, "reader", "read-only")
	tenant := own.Client.As(registry.Logins{DockerConfigs: append(loginFor(private, ""), pullOnly), Push: repository})

	img := imageFor(amd64)
	base := private.Push(t, "bases/python:3", img)
	private.Requests()
	var sent bool
	pushed := rt.Must(tenant.Push(t.Context(), repository, img, registry.PushOptions{Base: base, Sent: func(v1.Hash, int) { sent = true }}))
	if sent || private.Requests().Count("from=bases%2Fpython") != 1 {
		t.Error("the base was not mounted")
	}
	if ok, err := tenant.Exists(t.Context(), "a", pushed); !ok || !strings.HasPrefix(pushed, repository+"@") {
		t.Errorf("%s: %v", pushed, err)
	}

	for client, to := range map[*registry.Client]string{tenant: repository + "2", own.Client: repository} {
		_, err := client.Push(t.Context(), to, img, registry.PushOptions{})
		rt.WantFault(t, err, fault.KindPermanent, fault.Forbidden, "build.push")
	}
}

func TestMountsComeOnlyFromWhatTheNamespaceMayRead(t *testing.T) {
	reg, other := rt.Start(t), rt.Start(t)
	cfg, host := reg.Config, reg.Config.Address
	cfg.Address, cfg.Shared = host+"/ml", []string{"library"}
	outside := host + "/team/app"
	client := rt.NewClient(t, cfg).As(registry.Logins{DockerConfigs: loginFor(reg, "/team"), Push: outside})
	for _, c := range []struct {
		from, to string
		mounted  bool
	}{
		{host + "/ml/a/base", host + "/ml/a/app", true},
		{host + "/ml/library/base", host + "/ml/a/app", true},
		{host + "/team/base", outside, true},
		{host + "/ml/b/base", host + "/ml/a/app", false},
		{host + "/ml/slipway_system/init", host + "/ml/a/app", false},
		{host + "/team/base", host + "/ml/a/app", false},
		{host + "/ml/b/base", outside, false},
		{other.Config.Address + "/ml/b/base", host + "/ml/a/app", false},
		{other.Config.Address + "/ml/b/base", outside, false},
	} {
		for _, o := range []registry.PushOptions{{Base: c.from}, {MountFrom: func(v1.Hash) string { return c.from }}} {
			rt.Must(client.Push(t.Context(), c.to, imageFor(amd64), o))
			if mounted := reg.Requests().Count("mount=") > 0; mounted != c.mounted {
				t.Errorf("from %s to %s: a mount was asked for: %v", c.from, c.to, mounted)
			}
		}
	}
}

func TestPlainHTTPElsewhereIsOptIn(t *testing.T) {
	reg := rt.Start(t)
	reg.Push(t, "app:v1", imageFor(amd64))
	// Left alone, go-containerregistry falls back to clear text at a private address.
	for _, host := range []string{"registry.test:5000", "10.1.2.3:5000"} {
		pin := func(operator, request []string) error {
			client := rt.NewClient(t, config.Registry{Address: "platform.test", PlainHosts: operator})
			client.SendForeignTo(reg.Config.Address)
			logins := registry.Logins{DockerConfigs: [][]byte{configFor(host, reg.Config.Username, reg.Config.Password)}, PlainHTTP: request}
			_, err := client.As(logins).Pin(t.Context(), "a", host+"/app:v1", amd64)
			return err
		}
		reg.Requests()
		rt.WantFault(t, pin([]string{"registry.test"}, []string{"10.1.2.3:5001"}), fault.KindTransient, fault.SourceUnavailable, "registry.plainHosts", "build.push.plainHTTP")
		if got := reg.Requests(); len(got) > 0 {
			t.Errorf("sent in clear text: %v", got)
		}
		if err := errors.Join(pin([]string{host}, nil), pin(nil, []string{host})); err != nil {
			t.Error(err)
		}
	}
}

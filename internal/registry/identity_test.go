package registry_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/pkg/events"
)

func inEachCloud(t *testing.T, test func(t *testing.T, c *cloud, repository string)) {
	for name := range cloudUsers {
		t.Run(name, func(t *testing.T) {
			c := startCloud(t, name)
			c.change(func(s *cloudState) { s.repositories["a/app"] = true })
			test(t, c, c.Config.Address+"/a/app")
		})
	}
}

func TestThePlatformsIdentityIsKeptAndRenewed(t *testing.T) {
	inEachCloud(t, func(t *testing.T, c *cloud, repository string) {
		client := rt.NewClient(t, c.settings())
		pushUsing := func(logins int) {
			t.Helper()
			if err := pushNew(t, client, repository); err != nil || c.state().issued != logins {
				t.Fatalf("%d logins so far, want %d: %v", c.state().issued, logins, err)
			}
		}
		pushUsing(1)
		pushUsing(1)
		if login := rt.Must(client.Login(t.Context(), "a", repository)); login.Username != cloudUsers[c.name] || !strings.HasSuffix(login.Password, ".1") {
			t.Errorf("an engine would get %+v", login)
		}
		c.change(func(s *cloudState) { s.revoked = 1 })
		pushUsing(2)

		c.change(func(s *cloudState) { s.life = 0 })
		client = rt.NewClient(t, c.settings())
		rt.Must(client.Login(t.Context(), "a", repository))
		c.change(func(s *cloudState) { s.life = time.Hour })
		pushUsing(4)
	})
}

func TestAnIdentityThatFails(t *testing.T) {
	inEachCloud(t, func(t *testing.T, c *cloud, repository string) {
		inPod(t, c.settings())
		for _, client := range []*registry.Client{rt.NewClient(t, c.settings()), rt.Must(registry.OpenAsUser(c.Config.Address, []string{c.Config.Address}, nil))} {
			c.change(func(s *cloudState) { s.failWith = http.StatusServiceUnavailable })
			_, err := client.Exists(t.Context(), "a", repository)
			rt.WantFault(t, err, fault.KindTransient, fault.RegistryUnavailable, "cloud identity", "503")

			c.change(func(s *cloudState) { s.failWith = http.StatusForbidden })
			_, err = client.Exists(t.Context(), "a", repository)
			rt.WantFault(t, err, fault.KindPermanent, fault.RegistryDenied, "cloud identity", "403")

			c.change(func(s *cloudState) { s.failWith, s.revoked = 0, 1000 })
			_, err = client.Exists(t.Context(), "a", repository)
			rt.WantFault(t, err, fault.KindPermanent, fault.RegistryDenied, "what the cloud identity")
			if text := err.Error(); strings.Contains(text, "jwt.") || strings.Contains(text, "-token") {
				t.Errorf("a token is in %q", text)
			}
		}
	})
}

func TestAPodUsesItsIdentityOnceItIsRefused(t *testing.T) {
	inEachCloud(t, func(t *testing.T, c *cloud, repository string) {
		inPod(t, c.settings())
		pod := rt.Must(registry.OpenAsUser(c.Config.Address, []string{c.Config.Address}, nil))
		c.change(func(s *cloudState) { s.public = true })
		if _, err := pod.Exists(t.Context(), "", repository); err != nil || c.state().issued > 0 {
			t.Errorf("a public registry cost %d logins: %v", c.state().issued, err)
		}
		c.change(func(s *cloudState) { s.public = false })
		artifacts := rt.Must(registry.OpenArtifacts(repository, true))
		if err := errors.Join(pushNew(t, pod, repository), artifacts.PutBlob(t.Context(), digestOfX, 1, strings.NewReader("x"))); err != nil {
			t.Error(err)
		}
		fresh := rt.Must(registry.OpenAsUser(c.Config.Address, []string{c.Config.Address}, nil))
		if login := rt.Must(fresh.Login(t.Context(), "", repository)); login.Username != cloudUsers[c.name] || !login.PlainHTTP {
			t.Errorf("the pod's engine would get %+v", login)
		}
		dockerLogin(t, c.Config.Address, "me", "mine")
		if login := rt.Must(fresh.Login(t.Context(), "", repository)); login.Username != "me" {
			t.Errorf("the Docker config did not come first: %+v", login)
		}
	})
}

func TestThePlatformsIdentityIsNotLent(t *testing.T) {
	inEachCloud(t, func(t *testing.T, c *cloud, outside string) {
		cfg := c.settings()
		cfg.Address += "/ml"
		cfg.CreateRepositories = c.name == "ecr"
		tenant := rt.NewClient(t, cfg).As(registry.Logins{Push: outside, Ambient: true})
		rt.WantFault(t, pushNew(t, tenant, outside), fault.KindPermanent, fault.RegistryDenied, "without credentials")
		if err := tenant.Prepare(t.Context(), outside); err != nil || c.state().issued+c.state().apiCalls > 0 {
			t.Errorf("the cloud was called: %+v, %v", c.state(), err)
		}
	})
}

func TestECRRepositoriesAreCreatedByOptIn(t *testing.T) {
	c := startCloud(t, "ecr")
	cfg := c.settings()
	cfg.Address += "/ml"
	client, ctx := rt.NewClient(t, cfg), t.Context()
	images := client.Repository(events.ModelService("a", "app"))
	writes := map[string]func() error{
		"ml/a/app":               func() error { return pushNew(t, client, images) },
		"ml/a/slipway_weights":   func() error { return pushNew(t, client, client.WeightsRepository("a")) },
		"ml/a/slipway_cache":     func() error { return client.Prepare(ctx, client.CacheRepository("a")) },
		"ml/a/slipway_artifacts": func() error { return client.Artifacts("a").PutBlob(ctx, digestOfX, 1, strings.NewReader("x")) },
	}
	for path, write := range writes {
		c.change(func(s *cloudState) { s.hangsUpIfAbsent = false })
		rt.WantFault(t, write(), fault.KindPermanent, fault.ImageNotFound, path, "registry.createRepositories")
		c.change(func(s *cloudState) { s.hangsUpIfAbsent = true })
		rt.WantFault(t, write(), fault.KindTransient, fault.RegistryUnavailable, path, "registry.createRepositories")
	}
	if n := c.state().apiCalls; n > 0 {
		t.Fatalf("without the setting, ECR's API was called %d times", n)
	}

	off := client
	cfg.CreateRepositories = true
	client = rt.NewClient(t, cfg)
	if ok, err := client.Exists(ctx, "a", images); ok || err != nil || c.state().apiCalls > 0 {
		t.Errorf("a read: %v, %v, %+v", ok, err, c.state())
	}
	for path, write := range writes {
		if err := write(); err != nil || !c.state().repositories[path] {
			t.Errorf("%s was not created: %v", path, err)
		}
	}
	calls := c.state().apiCalls
	if err := errors.Join(pushNew(t, client, images), off.Prepare(ctx, images)); err != nil || c.state().apiCalls != calls {
		t.Errorf("a second push made %d calls: %v", c.state().apiCalls-calls, err)
	}

	c.change(func(s *cloudState) { delete(s.repositories, "ml/a/app") })
	if err := pushNew(t, client, images); err != nil {
		t.Errorf("after the repository was deleted: %v", err)
	}

	c.change(func(s *cloudState) { s.mayNotCreate = true })
	client = rt.NewClient(t, cfg)
	if err := pushNew(t, client, images); err != nil {
		t.Errorf("to one that exists, with a role that may create none: %v", err)
	}
	rt.WantFault(t, pushNew(t, client, images+"2"), fault.KindPermanent, fault.RegistryDenied, "ecr:CreateRepository", "registry.createRepositories")
}

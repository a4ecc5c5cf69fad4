package buildkit

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/session/auth"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/engine"
	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/registry"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
)

func TestTheLogIsPlainLines(t *testing.T) {
	var said []string
	var done, total int64
	log := newLog(steps.NewMask(map[string][]byte{"key": []byte("hunter2")}),
		engine.Output{Log: func(line string) { said = append(said, line) }, Progress: func(d, t int64) { done, total = d, t }})
	now := time.Now()
	for _, status := range []*client.SolveStatus{
		{Vertexes: []*client.Vertex{
			{Digest: "load", Name: "[internal] load", Started: &now, Completed: &now},
			{Digest: "a", Name: "RUN a", Started: &now, Completed: &now, Cached: true},
			{Digest: "b", Name: "RUN b", Started: &now},
			{Digest: "never", Name: "RUN never"},
		}},
		{Logs: []*client.VertexLog{{Vertex: "b", Stream: 1, Data: []byte("hun")}, {Vertex: "b", Stream: 2, Data: []byte("oops\n")}}},
		{Statuses: []*client.VertexStatus{{Vertex: "a", ID: "1", Current: 1, Total: 4}, {Vertex: "a", ID: "2", Current: 2, Total: 6}}},
		{
			Logs:     []*client.VertexLog{{Vertex: "b", Stream: 1, Data: []byte("ter2")}},
			Vertexes: []*client.Vertex{{Digest: "b", Name: "RUN b", Started: &now, Completed: &now, Error: "exit code: 1"}},
		},
	} {
		log.add(status)
	}
	if want := []string{"#1 RUN a", "#2 RUN b", "#1 CACHED", "#2 oops", "#2 ***", "#2 ERROR: exit code: 1"}; !slices.Equal(said, want) {
		t.Errorf("it said %q", said)
	}
	if !slices.Equal(log.tail("b"), steps.Tail{"oops", "***"}) || done != 3 || total != 10 {
		t.Errorf("the tail is %q, at %d of %d", log.tail("b"), done, total)
	}
}

func TestLoginsGoOnlyWhereTheBuildNeedsThem(t *testing.T) {
	l := newLogins(steps.Run{
		Recipe: steps.Recipe{Destination: "r.test/a/iris", Repositories: []steps.Repository{{Name: "r.test/a/iris"}, {Name: "r.test/base"}, {Name: "docker.io/library/python"}}},
		Login: func(_ context.Context, repo steps.Repository) (registry.Login, error) {
			return registry.Login{AuthConfig: authn.AuthConfig{Username: "u", Password: "for " + repo.Name}}, nil
		},
	}, nil)
	for host, want := range map[string]string{"r.test": "for r.test/a/iris", "registry-1.docker.io": "for docker.io/library/python", "other.test": ""} {
		if got, err := l.Credentials(t.Context(), &auth.CredentialsRequest{Host: host}); err != nil || got.Secret != want {
			t.Errorf("%s gets %q (error: %v)", host, got.GetSecret(), err)
		}
	}
	repo, scopes := l.grant("r.test", []string{"repository:base:pull,push repository:b/iris:pull", "repository:a/iris:pull,push,delete", "registry:catalog:*"})
	if repo.Name != "r.test/a/iris" || !slices.Equal(scopes, []string{"repository:a/iris:pull,push", "repository:base:pull"}) {
		t.Errorf("%q with the login for %s", scopes, repo.Name)
	}
	if _, err := l.FetchToken(t.Context(), &auth.FetchTokenRequest{Host: "r.test", Scopes: []string{"repository:b/iris:pull"}}); err == nil {
		t.Error("another namespace's repository got a token")
	}
}

func TestThePlatformsPasswordGoesOnlyToAListedTokenHost(t *testing.T) {
	var logins atomic.Int32
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		logins.Add(1)
		_, _ = io.WriteString(w, `{"token": "granted"}`)
	}))
	defer tokens.Close()
	host := strings.Replace(tokens.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	for want, listed := range [][]string{nil, {host}} {
		client := rt.Must(registry.New(config.Registry{Address: "r.test", PlainHTTP: true, Username: "u", Password: "p", TokenHosts: listed}, netguard.Open()))
		l := newLogins(steps.Run{
			Recipe: steps.Recipe{Repositories: []steps.Repository{{Name: "r.test/a/iris", PlainHTTP: true}}},
			Login: func(ctx context.Context, repo steps.Repository) (registry.Login, error) {
				return client.Login(ctx, "a", repo.Name)
			},
		}, func(steps.Repository) http.RoundTripper { return tokens.Client().Transport })
		_, err := l.FetchToken(t.Context(), &auth.FetchTokenRequest{Host: "r.test", Realm: "http://" + host, Scopes: []string{"repository:a/iris:pull"}})
		if int(logins.Load()) != want || (err == nil) != (want == 1) || err != nil && !strings.Contains(err.Error(), "registry.tokenHosts") {
			t.Errorf("with the hosts %v, it logged in %d times: %v", listed, logins.Load(), err)
		}
	}
}

func TestADaemonThatIsNotThereMayComeBack(t *testing.T) {
	_, err := Dial(t.Context(), "unix://"+filepath.Join(t.TempDir(), "absent"), nil)
	if err == nil || fault.Of(err).Reason != fault.EngineUnavailable || fault.Of(err).Kind != fault.KindTransient {
		t.Errorf("got %v", err)
	}
}

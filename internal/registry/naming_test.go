package registry_test

import (
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/registry"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/pkg/events"
)

func TestEveryNamingKeepsNamespacesApart(t *testing.T) {
	words := []string{"a", "b", "c", "a-b", "b-c", "a--b", "ml", "ml-a", "slipway", "system", "x", "a-x"}
	for _, naming := range []string{
		"", "{namespace}.{name}", "{namespace}_{name}", "{namespace}__{name}", "ml-{namespace}_{name}",
		"teams/{namespace}/models/{name}", "{namespace}-x.{name}", "ml.{namespace}/x-{name}",
	} {
		client := rt.NewClient(t, config.Registry{Address: "push.example/ml", PullAddress: "pull.example", Naming: naming})
		owners := map[string]string{client.SystemRepository("init"): "slipway_system"}
		for _, namespace := range words {
			repositories := []string{client.WeightsRepository(namespace), client.CacheRepository(namespace), client.ForNodes(client.Artifacts(namespace).Repository())}
			for _, name := range words {
				repositories = append(repositories, client.Repository(events.ModelService(namespace, name)))
			}
			for _, repository := range repositories {
				if other, taken := owners[repository]; taken {
					t.Fatalf("%q gives %s to both %s and %s", naming, repository, other, namespace)
				}
				owners[repository] = namespace
			}
		}
		for repository, owner := range owners {
			for _, namespace := range words {
				for _, ref := range []string{repository, client.Direct(repository)} {
					read, write := client.Admit(namespace, ref+":v1"), client.AdmitPush(namespace, ref)
					if own := namespace == owner; (read == nil) != own || (write == nil) != own {
						t.Fatalf("%q: %s, of %s, from %s: read %v, push %v", naming, ref, owner, namespace, read, write)
					}
				}
			}
		}
	}
}

func TestSharedImagesInAFlatRegistry(t *testing.T) {
	client := rt.NewClient(t, config.Registry{Address: "docker.io/acme", Naming: "{namespace}.{name}", Shared: []string{"bases.", "python3.13"}})
	if got := client.Repository(events.ModelService("team-a", "iris")); got != "docker.io/acme/team-a.iris" {
		t.Errorf("repository %s", got)
	}
	for _, ref := range []string{"acme/busybox", "acme/bases.go", "acme/python3.13:slim"} {
		if err := client.Admit("team-a", ref); err != nil {
			t.Error(err)
		}
		rt.WantFault(t, client.AdmitPush("team-a", "docker.io/"+strings.TrimSuffix(ref, ":slim")), fault.KindPermanent, fault.Forbidden, "docker.io/acme/team-a.NAME")
	}
	for _, ref := range []string{"acme/team-b.x", "registry-1.docker.io/acme/team-b.x", "acme/python3.131", "acme/bases2.go"} {
		rt.WantFault(t, client.Admit("team-a", ref), fault.KindPermanent, fault.Forbidden, "docker.io/acme/team-a.NAME")
	}
	// Such a namespace comes only from the path of a call to the API.
	if got := client.Artifacts("team-b.x").Repository(); client.Admit("team-b", got) == nil {
		t.Errorf("%s lies in team-b's prefix", got)
	}
}

func TestPushRepositoryMustBeOne(t *testing.T) {
	client := rt.NewClient(t, config.Registry{Address: "reg.example/ml"})
	for _, repository := range []string{"", "team/app", "other.example/app:v1", "https://other.example/app", "reg.example/ml/a/../b/app", "me:hunter2@other.example/app"} {
		err := client.AdmitPush("a", repository)
		rt.WantFault(t, err, fault.KindPermanent, fault.InvalidDocument, "HOST[:PORT]/PATH")
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is in %q", err)
		}
	}
}

func TestBadSettingsAreRefusedAtStart(t *testing.T) {
	for _, c := range []struct {
		cfg  config.Registry
		want string
	}{
		{config.Registry{Naming: "{namespace}-{name}"}, "a-b with c"},
		{config.Registry{Naming: "{namespace}--{name}"}, "a-b with c"},
		{config.Registry{Naming: "ml/{namespace}{name}"}, "a-b with c"},
		{config.Registry{Naming: "{name}"}, "registry.naming"},
		{config.Registry{Naming: "{namespace}"}, "registry.naming"},
		{config.Registry{Naming: "{name}/{namespace}"}, "registry.naming"},
		{config.Registry{Naming: "{namespace}/{kind}/{name}"}, "registry.naming"},
		{config.Registry{Naming: "{namespace}/../{name}"}, "no registry takes"},
		{config.Registry{Naming: "ML/{namespace}/{name}"}, "no registry takes"},
		{config.Registry{PullAddress: "https://pull.example"}, "registry.pullAddress"},
		{config.Registry{PullAddress: "reg.example/mirror"}, "under the other"},
		{config.Registry{PlainHosts: []string{"http://me:hunter2@other.example"}}, "registry.plainHosts"},
		{config.Registry{TokenHosts: []string{"auth.example/token"}}, "registry.tokenHosts"},
		{config.Registry{Username: "u", Password: "hunter2", PasswordFile: "file"}, "only one"},
		{config.Registry{Username: "u", Password: "hunter2", Identity: "ecr"}, "only one"},
		{config.Registry{Password: "hunter2"}, "registry.username"},
		{config.Registry{Username: "u", PasswordFile: t.TempDir() + "/absent"}, "registry.passwordFile"},
		{config.Registry{Identity: "aws"}, "ecr, google, acr"},
		{config.Registry{CreateRepositories: true}, "is for ECR"},
	} {
		c.cfg.Address = "reg.example"
		if _, err := registry.New(c.cfg, netguard.Open()); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: got %v, want %q", c.cfg, err, c.want)
		}
	}
}

func TestNodesGetThePullAddress(t *testing.T) {
	reg, nodes := rt.Start(t), rt.Start(t)
	cfg := reg.Config
	cfg.Address, cfg.PullAddress = reg.Config.Address+"/ml", nodes.Config.Address+"/mirror/ml"
	client, ctx := rt.NewClient(t, cfg), t.Context()

	direct := reg.Push(t, "ml/a/base:v1", imageFor(amd64))
	pinned := rt.Must(client.Pin(ctx, "a", direct, amd64))
	_, digest, _ := strings.Cut(pinned, "@")
	if want := cfg.PullAddress + "/a/base@" + digest; pinned != want || rt.Must(client.Digest(ctx, "a", client.ForNodes(direct))) != want {
		t.Errorf("pinned %s, want %s", pinned, want)
	}
	for ref, want := range map[string]string{
		pinned: cfg.Address + "/a/base@" + digest, direct: direct, "python:3": "python:3",
		cfg.PullAddress + "/a/base:v1@" + digest: direct + "@" + digest,
		client.SystemRepository("init"):          cfg.Address + "/slipway_system/init",
	} {
		if got := client.Direct(ref); got != want {
			t.Errorf("%s became %s, want %s", ref, got, want)
		}
	}
	if got := client.Artifacts("a").Repository(); got != cfg.Address+"/a/slipway_artifacts" {
		t.Errorf("pods would read artifacts at %s", got)
	}

	img := rt.Must(mutate.AppendLayers(rt.Must(client.Image(ctx, "a", pinned)), rt.Must(random.Layer(64, "application/vnd.docker.image.rootfs.diff.tar.gzip"))))
	repository := client.Repository(events.ModelService("a", "app"))
	for _, to := range []string{repository, client.Direct(repository)} {
		if got := rt.Must(client.Push(ctx, to, img, registry.PushOptions{Base: pinned})); got != cfg.PullAddress+"/a/app@"+rt.Must(img.Digest()).String() {
			t.Errorf("pushed %s", got)
		}
	}
	if reg.Requests().Count("from=ml%2Fa%2Fbase") == 0 {
		t.Error("the base was not mounted")
	}

	inPod(t, cfg)
	dockerLogin(t, reg.Config.Address, cfg.Username, cfg.Password)
	pod := rt.Must(registry.OpenAsUser(cfg.Address, []string{reg.Config.Address}, nil))
	if ok, err := pod.Exists(ctx, "", pinned); !ok {
		t.Errorf("a pod does not find %s: %v", pinned, err)
	}
	if got := nodes.Requests(); len(got) > 0 {
		t.Errorf("the pull address was sent %v", got)
	}
}

// inPod gives the test the variables that a tenant's pod gets.
func inPod(t *testing.T, cfg config.Registry) {
	for name, value := range cfg.PodEnv() {
		t.Setenv(name, value)
	}
}

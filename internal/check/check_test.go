package check

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/nats-io/nats.go/jetstream"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway-ml/slipway/internal/check/checktest"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func TestASoundInstallationPassesAndIsLeftAsItWas(t *testing.T) {
	in := newInstallation(t)
	planner := in.start(Planner, Builder, Seeder, Seeder, Deployer)
	in.consume(events.Stages()...)
	for _, report := range []checktest.Report{planner.Run(t.Context(), ""), in.direct()} {
		for _, c := range report {
			if c.Result != isOK && c.Name != "engines" {
				t.Errorf("%s is %s: %s", c.Name, c.Result, c.Message)
			}
		}
		report.Want(t, "processes", isOK, "planner 1, builder 1, seeder 2, deployer 1")
		report.Want(t, "etcd", isOK, "[planner builder seeder deployer]")
		report.Want(t, "registry", isOK, "[planner builder seeder]", "/slipway_system/check")
	}
	ctx, etcd := t.Context(), in.etcd()
	if stream := must(planner.Bus.StreamInfo(ctx)).State; stream.Msgs != 0 || stream.LastSeq != 2 {
		t.Errorf("the stream has %d of %d messages, want none of 2", stream.Msgs, stream.LastSeq)
	}
	if keys, leases := must(etcd.Get(ctx, "/", clientv3.WithPrefix())).Kvs, must(etcd.Leases(ctx)).Leases; len(keys)+len(leases) > 0 {
		t.Errorf("etcd keeps %v and %v", keys, leases)
	}
	if tags, _ := remote.List(must(name.NewRepository(in.Registry.Address+"/slipway_system/check")), in.registry.Auth()); len(tags) > 0 {
		t.Errorf("the registry keeps %v", tags)
	}
}

func TestWhatTheBusLacksIsNamed(t *testing.T) {
	in := newInstallation(t)
	ctx, js := t.Context(), in.jetStream()
	report := in.direct()
	report.Want(t, "stream", isFailed, "there is no stream SLIPWAY")
	report.Want(t, "processes", isFailed, "no planner or builder or seeder or deployer answers", "slipway serve planner")
	report.Want(t, "registry", isOK, "[]")
	if _, err := js.Stream(ctx, events.Stream); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("the check made the stream: %v", err)
	}

	stream := jetstream.StreamConfig{Name: events.Stream, Subjects: []string{"slipway.>"}, Storage: jetstream.MemoryStorage}
	must(js.CreateStream(ctx, stream))
	only(ctx, in.Config, "stream").Want(t, "stream", isWarning, "in memory")
	in.consume(events.StagePlan, events.StageSeed, events.StageDeploy)
	stream.MaxBytes, stream.Discard = 1, jetstream.DiscardNew
	must(js.UpdateStream(ctx, stream))
	in.NATS.Replicas, in.Limits.DocumentBytes = 3, 1<<20
	report = in.direct()
	report.Want(t, "stream", isFailed, "cannot be stored", "has room")
	report.Want(t, "consumers", isFailed, "no consumer for build")
	report.Want(t, "replicas", isFailed, "nats.replicas is 3, and the stream has 1")
	report.Want(t, "bus", isFailed, "raise max_payload to at least 1052672")
}

func TestProcessesThatDisagreeAreNamed(t *testing.T) {
	in := newInstallation(t)
	planner := in.start(Planner, Builder)
	agreed := in.Config
	in.Limits.Models, in.Workers, in.Registry.Password = 1, 1, "another"
	in.start(Seeder)
	report := checktest.Report(planner.Run(t.Context(), ""))
	report.Want(t, "processes", isFailed, "no deployer answers")
	report.Want(t, "etcd", isSkipped, "[deployer]")
	report.Want(t, "settings", isFailed, "differ in limits.models: planner, builder against seeder")
	report.Want(t, "registry", isOK, "[planner builder]")
	report.Want(t, "registry", isFailed, "[seeder]", "401", "give Slipway a login")

	in.Config = agreed
	in.start(Seeder)
	only(t.Context(), agreed, "settings").Want(t, "settings", isWarning, "planner, builder, seeder against seeder")

	// No other version can be had, so this stands in for a deployer that has one and then stops.
	if err := planner.Bus.Answer(t.Context(), "roll.deployer", func([]byte) []byte { return encode(instance{Process: Deployer, ID: "gone", Version: "v0.1.0"}) }); err != nil {
		t.Fatal(err)
	}
	report = planner.Run(t.Context(), "")
	report.Want(t, "versions", isFailed, "v0.1.0 (deployer)", "finish the upgrade")
	report.Want(t, "etcd", isFailed, "[deployer]", "did not finish")
}

func TestAFileThatTheProcessesDoNotHaveIsNoted(t *testing.T) {
	in := newInstallation(t)
	in.start(Planner)
	in.Kubernetes.Domain = "example.com"
	only(t.Context(), in.Config, "settings").Want(t, "settings", isWarning, "this file differs from theirs in kubernetes.domain")
}

func TestEtcdsTroublesAreNamed(t *testing.T) {
	in := newInstallation(t)
	ctx, etcd := t.Context(), in.etcd()
	soon, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	halved := in.Config
	halved.Etcd.Endpoints = append(halved.Etcd.Endpoints, nobody)
	only(soon, halved, "etcd-members").Want(t, "etcd-members", isWarning, "no answer from "+nobody)

	alarm := &etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_ACTIVATE, Alarm: etcdserverpb.AlarmType_NOSPACE, MemberID: 1}
	must(etcdserverpb.NewMaintenanceClient(etcd.ActiveConnection()).Alarm(ctx, alarm))
	report := in.direct()
	report.Want(t, "etcd", isFailed, "etcd is full", "alarm disarm")
	report.Want(t, "etcd-members", isFailed, "NOSPACE", "of 2.0 GiB")
	if f := judgeMember("a", state.Member{Bytes: 81, Quota: 100}); f.result != isWarning {
		t.Errorf("a member that is nearly full gives %+v", f)
	}
	must(etcd.AlarmDisarm(ctx, &clientv3.AlarmMember{}))

	must(etcd.UserAddWithOptions(ctx, "root", "", &clientv3.UserAddOptions{NoPassword: true}))
	must(etcd.UserGrantRole(ctx, "root", "root"))
	must(etcd.AuthEnable(ctx))
	only(ctx, in.Config, "etcd").Want(t, "etcd", isFailed, "does not let this process", "readwrite on the prefix /slipway/")
}

func TestTheRegistrysTroublesAreNamed(t *testing.T) {
	in := newInstallation(t)
	refuse := func(method, path string, code int) checktest.Report {
		in.registry.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == method && strings.Contains(r.URL.Path, path) {
				w.WriteHeader(code)
			} else {
				next.ServeHTTP(w, r)
			}
		})
		return only(t.Context(), in.Config, "registry")
	}
	refuse(http.MethodDelete, "/manifests/", http.StatusMethodNotAllowed).Want(t, "registry", isWarning, "cannot be deleted", "housekeeping")
	// Its blob is there by now, which must not pass for the right to push.
	refuse(http.MethodPost, "/uploads/", http.StatusForbidden).Want(t, "registry", isFailed, "403", "may push and pull")
	refuse(http.MethodPut, "/manifests/", http.StatusForbidden).Want(t, "registry", isFailed, "403")
	refuse(http.MethodGet, "/blobs/", http.StatusOK).Want(t, "registry", isFailed, "cannot be read back")
}

func TestNothingThatIsDownHoldsUpTheRestOrShowsASecret(t *testing.T) {
	t.Parallel()
	cfg := config.Default()
	cfg.NATS.URL, cfg.Etcd.Endpoints, cfg.API.Listen = "nats://user:hunter2@"+nobody, []string{nobody}, ":7420"
	cfg.Registry = config.Registry{Address: nobody, Username: "user", Password: "hunter2"}
	cfg.Build.Daemon.Address = "tcp://" + nobody
	cfg.Target, cfg.Kubernetes.Kubeconfig = config.TargetKubernetes, kubeconfig(t, "http://"+nobody)
	cfg.Kubernetes.AllowPrivileged, cfg.Kubernetes.Store.StorageClass = true, "nfs"
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	report := checktest.Report(Direct(ctx, cfg, ""))
	report.Want(t, "bus", isFailed, "NATS does not answer")
	report.Want(t, "stream", isSkipped)
	report.Want(t, "etcd", isFailed, "etcd does not answer")
	report.Want(t, "registry", isFailed, "registry.address")
	report.Want(t, "engines", isFailed, "BuildKit daemon", "start buildkitd")
	report.Want(t, "storage", isFailed, "API server is up")
	report.Want(t, "init-image", isFailed, "kubernetes.initImage is not set")
	report.Want(t, "api", isWarning, "set api.tls")
	report.Want(t, "privileges", isWarning, "allowPrivileged")
	report.Want(t, "isolation", isWarning, "tenants are not isolated")
	if text := must(json.Marshal(report)); strings.Contains(string(text), "hunter2") {
		t.Errorf("a secret shows in %s", text)
	}
}

func kubeconfig(t *testing.T, server string) string {
	file := filepath.Join(t.TempDir(), "kubeconfig")
	text := `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "` + server + `"}}]}`
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// The real cluster is shared with tests that install these APIs, so here a server that has nothing stands in.
func TestAPIsAndImagesThatAreMissingAreNamed(t *testing.T) {
	in := newInstallation(t)
	bare := httptest.NewServer(http.NotFoundHandler())
	defer bare.Close()
	in.Target, in.Kubernetes.Kubeconfig, in.CustomResources.Enabled = config.TargetKubernetes, kubeconfig(t, bare.URL), true
	in.Kubernetes.Route.Gateway, in.Kubernetes.Platform = "infra/web", "linux/amd64"
	in.Kubernetes.InitImage = in.registry.Push(t, "slipway_system/init", empty.Image)
	in.Build.Kaniko.Image = in.Registry.Address + "/tools/kaniko:1"
	report := in.direct()
	report.Want(t, "custom-resources", isFailed, "modelservices.slipway.dev is missing")
	report.Want(t, "gateway", isFailed, "does not serve HTTPRoute", "Gateway API")
	report.Want(t, "init-image", isOK)
	report.Want(t, "engines", isFailed, "build.kaniko.image", "was not found")

	in.Kubernetes.Route.Kind, in.Kubernetes.InitImage, in.Build.Kaniko.Image = spec.RouteVirtualService, in.Registry.Address+"/slipway:2", nobody+"/kaniko"
	report = in.direct()
	report.Want(t, "gateway", isFailed, "install Istio")
	report.Want(t, "init-image", isFailed, "was not found", "correct kubernetes.initImage")
	report.Want(t, "engines", isWarning, "another registry")
}

func TestEveryCheckIsDocumented(t *testing.T) {
	page := string(must(os.ReadFile("../../docs/check.md")))
	for _, c := range checks {
		if !strings.Contains(page, "| `"+c.name+"` |") {
			t.Errorf("docs/check.md lacks %s", c.name)
		}
	}
}

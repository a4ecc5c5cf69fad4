package buildjob

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/engine"
	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

var image = config.JobEngine{Image: "engine"}

func build() engine.Build {
	rev := &revision.Revision{Ref: events.ModelService("a", "iris"), Number: 2}
	rev.Defaults = revision.Defaults{InitImage: "init", Artifacts: "r.test/a/artifacts", CA: "PEM", Fetch: config.Fetch{Env: map[string]string{"HTTPS_PROXY": "fetch's"}}}
	rev.Document.Spec.PodTemplate = json.RawMessage(`{"spec": {"nodeSelector": {"gpu": "yes"}}}`)
	return engine.Build{For: rev, Platform: "linux/arm64/v8", Steps: engine.Steps{Timeout: time.Hour}}
}

func render(t *testing.T, k Kind, b engine.Build, plan string) *batchv1.Job {
	t.Helper()
	made, err := k.job(b, identity{account: "builds", platform: "platform", push: "push", pulls: []string{"pull", "push"}}, plan)
	if err != nil {
		t.Fatal(err)
	}
	return made
}

func TestThePod(t *testing.T) {
	b := build()
	b.Steps.Secrets = []spec.BuildSecret{{ID: "token", Secret: "keys", Key: "k"}}
	b.Steps.Job.Env = []corev1.EnvVar{{Name: "HTTPS_PROXY", Value: "the job's"}}
	for _, k := range []Kind{BuildKit(image), Rootless(image), Kaniko(image)} {
		pod := render(t, k, b, "sha256:1").Spec.Template.Spec
		prepare, run := pod.InitContainers[0], pod.Containers[0]
		if privileged := run.SecurityContext.Privileged != nil; privileged != (k.Name == spec.EngineBuildKit) || prepare.SecurityContext.Privileged != nil {
			t.Errorf("%s: privileged is %t", k.Name, privileged)
		}
		if pod.NodeSelector["gpu"] != "" || (pod.NodeSelector[corev1.LabelArchStable] == "arm64") != (k.Name == spec.EngineKaniko) {
			t.Errorf("%s is placed by %v", k.Name, pod.NodeSelector)
		}
		if prepare.Env[0].Value != "fetch's" || len(run.Env) != 1 || run.Env[0].Value != "the job's" {
			t.Errorf("%s: the variables are %v and %v", k.Name, prepare.Env, run.Env)
		}
		if pod.ServiceAccountName != "builds" || *pod.AutomountServiceAccountToken || len(pod.ImagePullSecrets) != 3 || len(prepare.VolumeMounts) != 2 {
			t.Errorf("%s: %+v", k.Name, pod)
		}
	}
}

func TestAJobIsAdoptedOnlyForTheSameWork(t *testing.T) {
	longer := build()
	longer.Steps.Timeout *= 2
	name := render(t, BuildKit(image), build(), "sha256:1").Name
	if again := render(t, BuildKit(image), build(), "sha256:1").Name; again != name {
		t.Errorf("%s, then %s", name, again)
	}
	for i, other := range []*batchv1.Job{
		render(t, BuildKit(image), build(), "sha256:2"), render(t, Kaniko(image), build(), "sha256:1"), render(t, BuildKit(image), longer, "sha256:1"),
	} {
		if other.Name == name {
			t.Errorf("change %d leaves the name", i)
		}
	}
}

func TestEachRepositoryTriesItsOwnLoginFirst(t *testing.T) {
	got := identity{platform: "platform", push: "push", pulls: []string{"pull"}}.logins(steps.Recipe{
		Destination: "r.test/team/x", Repositories: []steps.Repository{{Name: "r.test/team/x"}, {Name: "r.test/p/cache", Own: true}, {Name: "r.test/base"}},
	})
	if first := []string{got["r.test/team/x"][0], got["r.test/p/cache"][0], got["r.test/base"][0]}; !slices.Equal(first, []string{"push", "platform", "pull"}) {
		t.Errorf("got %v", got)
	}
}

func TestWhatARequestMayNotAsk(t *testing.T) {
	env := func(name, value string) spec.BuildJob {
		return spec.BuildJob{RuntimeClassName: "kata", Env: []corev1.EnvVar{{Name: name, Value: value}}}
	}
	var cfg config.Config
	cfg.Build.Job.Value = env("PATH", "/usr/bin")
	for _, c := range []struct {
		kind    Kind
		job     spec.BuildJob
		refusal string
	}{
		{BuildKit(image), env("PATH", "/usr/bin"), ""},
		{BuildKit(image), env("https_proxy", "p"), ""},
		{BuildKit(image), env("PATH", "/.slipway/context"), "PATH"},
		{Rootless(image), env("LD_PRELOAD", "x"), "LD_PRELOAD"},
		{BuildKit(image), spec.BuildJob{RuntimeClassName: "runc"}, "runtime kata"},
		{Kaniko(image), env("FF_KANIKO_COPY_LINK", "true"), ""},
		{Kaniko(image), spec.BuildJob{Labels: map[string]string{"slipway.dev/name": "other"}}, "slipway.dev/name"},
		{Kaniko(image), spec.BuildJob{Labels: map[string]string{"batch.kubernetes.io/controller-uid": "x"}}, "controller-uid"},
	} {
		err := Engine{Kind: c.kind, Config: cfg}.admit(engine.Build{Steps: engine.Steps{Job: c.job}})
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s with %+v: %v", c.kind.Name, c.job, err)
		}
	}
	if err := (Engine{Kind: Kaniko(image)}).admit(engine.Build{Compression: spec.CompressionEstargz}); err == nil {
		t.Error("kaniko takes estargz")
	}
}

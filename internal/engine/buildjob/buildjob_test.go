package buildjob

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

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
		return spec.BuildJob{Placement: spec.Placement{RuntimeClassName: "kata"}, Env: []corev1.EnvVar{{Name: name, Value: value}}}
	}
	var cfg config.Config
	cfg.Build.Job.Value = env("PATH", "/usr/bin")
	cfg.Build.Job.Value.NodeSelector, cfg.Build.Job.Value.Tolerations = map[string]string{"pool": "builds"}, []corev1.Toleration{{Key: "builds"}}
	on := func(label, value string, tolerated corev1.Toleration) spec.BuildJob {
		return spec.BuildJob{Placement: spec.Placement{
			RuntimeClassName: "kata", NodeSelector: map[string]string{label: value}, Tolerations: []corev1.Toleration{tolerated},
		}}
	}
	for _, c := range []struct {
		kind    Kind
		job     spec.BuildJob
		refusal string
	}{
		{BuildKit(image), env("PATH", "/usr/bin"), ""},
		{BuildKit(image), env("https_proxy", "p"), ""},
		{BuildKit(image), env("PATH", "/.slipway/context"), "PATH"},
		{Rootless(image), env("LD_PRELOAD", "x"), "LD_PRELOAD"},
		{BuildKit(image), spec.BuildJob{Placement: spec.Placement{RuntimeClassName: "runc"}}, "runtime kata"},
		{BuildKit(image), on("disk", "ssd", corev1.Toleration{Key: "builds"}), ""},
		{BuildKit(image), on("pool", "system", corev1.Toleration{Key: "builds"}), "pool=builds"},
		{Rootless(image), on("pool", "builds", corev1.Toleration{Key: "gpu"}), "one for gpu"},
		{BuildKit(image), on("pool", "builds", corev1.Toleration{Operator: corev1.TolerationOpExists}), "every taint"},
		{Kaniko(image), on("pool", "system", corev1.Toleration{Key: "gpu"}), ""},
		{Kaniko(image), env("FF_KANIKO_COPY_LINK", "true"), ""},
		{Kaniko(image), spec.BuildJob{Labels: map[string]string{"slipway.dev/name": "other"}}, "slipway.dev/name"},
		{Kaniko(image), spec.BuildJob{Labels: map[string]string{"batch.kubernetes.io/controller-uid": "x"}}, "controller-uid"},
	} {
		err := Engine{Kind: c.kind, Config: cfg}.admit(engine.Build{Steps: engine.Steps{Job: c.job, Dockerfile: "FROM a"}})
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s with %+v: %v", c.kind.Name, c.job, err)
		}
	}
}

func TestARequestOnlyNarrowsAPrivilegedPodsNodes(t *testing.T) {
	parse := func(text string) (job spec.BuildJob) {
		if err := yaml.UnmarshalStrict([]byte(strings.ReplaceAll(text, "REQUIRED", "requiredDuringSchedulingIgnoredDuringExecution")), &job); err != nil {
			t.Fatal(err)
		}
		return job
	}
	var cfg config.Config
	cfg.Build.Job.Value = parse(`{nodeSelector: {pool: builds}, affinity: {podAntiAffinity: {REQUIRED: [{topologyKey: host}]},
  nodeAffinity: {REQUIRED: {nodeSelectorTerms: [{matchExpressions: [{key: a}]}, {matchExpressions: [{key: b}]}]}}}}`)
	asked := parse(`{nodeSelector: {disk: ssd}, affinity: {nodeAffinity: {REQUIRED: {nodeSelectorTerms: [{matchExpressions: [{key: c}]}]}}}}`)
	both := parse(`{nodeSelector: {pool: builds, disk: ssd}, affinity: {podAntiAffinity: {REQUIRED: [{topologyKey: host}]},
  nodeAffinity: {REQUIRED: {nodeSelectorTerms: [{matchExpressions: [{key: c}, {key: a}]}, {matchExpressions: [{key: c}, {key: b}]}]}}}}`)
	allowed := cfg
	allowed.Kubernetes.AllowPrivileged = true
	for i, c := range []struct {
		engine      Engine
		asked, want spec.BuildJob
	}{
		{Engine{Kind: BuildKit(image), Config: cfg}, asked, both},
		{Engine{Kind: Rootless(image), Config: cfg}, parse(`{nodeSelector: {}, affinity: {}}`), cfg.Build.Job.Value},
		{Engine{Kind: BuildKit(image), Config: cfg}, cfg.Build.Job.Value, cfg.Build.Job.Value},
		{Engine{Kind: BuildKit(image), Config: allowed}, asked, asked},
		{Engine{Kind: Kaniko(image), Config: cfg}, asked, asked},
	} {
		if got := c.engine.narrowed(c.asked); !equality.Semantic.DeepEqual(got, c.want) {
			t.Errorf("case %d: %+v", i, got)
		}
	}
}

func TestWhatKanikoCannotDo(t *testing.T) {
	const text = "FROM a AS one\nRUN --mount=type=secret,id=from x\nFROM a AS two\nCOPY --from=one / /\nFROM a\nRUN --mount=from=one,target=/m x\n"
	kaniko := Engine{Kind: Kaniko(image)}
	if err := kaniko.admit(engine.Build{Steps: engine.Steps{Dockerfile: text, Target: "two"}}); err != nil {
		t.Errorf("a mount in a stage that is not built: %v", err)
	}
	for want, b := range map[string]engine.Build{
		"estargz":                        {Compression: spec.CompressionEstargz},
		"D:6 has RUN --mount with from=": {Steps: engine.Steps{Name: "D", Dockerfile: text}},
	} {
		if err := kaniko.admit(b); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

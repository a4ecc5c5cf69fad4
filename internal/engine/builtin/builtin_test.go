package builtin

import (
	"reflect"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func TestSecretsOnTheLocalTarget(t *testing.T) {
	t.Setenv("TEST_ASKED", "1")
	t.Setenv("TEST_DEFAULT", "")
	got, err := Secrets(t.Context(), &inputs.Inputs{}, "a", []spec.BuildSecret{{ID: "token", Key: "TEST_ASKED"}},
		[]spec.BuildSecret{{ID: "token", Key: "TEST_DEFAULT"}, {ID: "TEST_DEFAULT"}, {ID: "TEST_UNSET"}})
	if want := []spec.BuildSecret{{ID: "TEST_DEFAULT", Key: "TEST_DEFAULT"}, {ID: "token", Key: "TEST_ASKED"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v (error: %v)", got, err)
	}
	if _, err := Secrets(t.Context(), &inputs.Inputs{}, "a", []spec.BuildSecret{{ID: "TEST_UNSET"}}, nil); err == nil || fault.Of(err).Reason != fault.CredentialsNotFound {
		t.Errorf("one that was asked for: %v", err)
	}
}

func TestJob(t *testing.T) {
	parse := func(text string) (job spec.BuildJob) {
		if err := yaml.UnmarshalStrict([]byte(text), &job); err != nil {
			t.Fatal(err)
		}
		return job
	}
	const operators = `{serviceAccountName: builds, labels: {a: x, b: x}, nodeSelector: {pool: builds}, tolerations: [{key: builds}],
env: [{name: A, value: x}, {name: B, value: x}], resources: {requests: {memory: 2Gi, cpu: 1}, limits: {memory: 4Gi, cpu: 2}}}`
	defaults := parse(operators)
	got := Job(defaults, new(parse(`{labels: {b: z}, nodeSelector: {}, env: [{name: A, value: z}], resources: {requests: {cpu: 8}, limits: {memory: 1Gi}}}`)))
	want := parse(`{serviceAccountName: builds, labels: {a: x, b: z}, nodeSelector: {}, tolerations: [{key: builds}],
env: [{name: B, value: x}, {name: A, value: z}], resources: {requests: {memory: 1Gi, cpu: 8}, limits: {memory: 1Gi, cpu: 8}}}`)
	if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(defaults, parse(operators)) {
		t.Errorf("got %+v, and the defaults are now %+v", got, defaults)
	}
}

func TestOnlyWhatIsSetUpIsAnEngine(t *testing.T) {
	cfg := config.Config{Target: config.TargetLocal, Build: config.Build{Daemon: config.Daemon{Address: "unix:///x"}, Kaniko: config.JobEngine{Image: "x"}}}
	if e, err := New(cfg, &inputs.Inputs{}, spec.EngineDaemon); e == nil || err != nil {
		t.Errorf("the daemon: %v", err)
	}
	if _, err := New(cfg, &inputs.Inputs{}, spec.EngineKaniko); err == nil {
		t.Error("the local target has a Job")
	}
}

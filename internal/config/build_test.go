package config

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-ml/slipway/pkg/spec"
)

const onCluster = "target: kubernetes\ndataDir: /data\nregistry: {address: example.com}\n"

func TestABuildsPodIsWrittenAsInADocumentAndSurvivesBeingWrittenOut(t *testing.T) {
	t.Setenv("SLIPWAY_BUILD_SECRETS", "[{id: netrc, secret: pip}]")
	cfg, err := load(t, onCluster+"build: {job: {nodeSelector: {pool: build}, resources: {limits: {memory: 8Gi, cpu: 2}}}}")
	if err != nil {
		t.Fatal(err)
	}
	written, err := yaml.Marshal(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("SLIPWAY_BUILD_SECRETS", "")
	if cfg, err = load(t, string(written)); err != nil {
		t.Fatal(err)
	}
	job := cfg.Build.Job.Value
	if job.NodeSelector["pool"] != "build" || job.Resources.Limits.Memory().String() != "8Gi" || cfg.Build.Secrets.Value[0].Secret != "pip" {
		t.Errorf("the settings are %+v", cfg.Build)
	}
}

func TestMistakesInTheBuildSettingsStopTheStart(t *testing.T) {
	for text, want := range map[string]string{
		"{job: {nodeSelektor: {}}}":                      "nodeSelektor",
		"{engine: kaniko}":                               "build.engine",
		"{kaniko: {image: a}, buildkit: {image: b}}":     "which of",
		"{secrets: [{id: netrc}]}":                       "build.secrets[0].secret",
		"{args: {INDEX: 'https://me:word@example.com'}}": "holds a password",
	} {
		cfg, err := load(t, onCluster+"build: "+text)
		if err == nil {
			err = cfg.Validate()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q in it", text, err, want)
		}
	}
}

func TestARequestChoosesOnlyAmongTheEnginesThatAreSetUp(t *testing.T) {
	cfg, err := load(t, onCluster+"build: {engine: kaniko, kaniko: {image: a}, rootless: {image: b}}")
	if err != nil {
		t.Fatal(err)
	}
	for asked, want := range map[spec.Engine]spec.Engine{"": spec.EngineKaniko, spec.EngineRootless: spec.EngineRootless, spec.EngineBuildKit: ""} {
		if got, err := cfg.Engine(asked); got != want || (err != nil) != (want == "") {
			t.Errorf("asking for %q gave %q and %v, want %q", asked, got, err, want)
		}
	}
	cfg.Target = TargetLocal
	if _, err := cfg.Engine(""); err == nil || !strings.Contains(err.Error(), "build.daemon.address") {
		t.Errorf("with no cluster and no daemon: %v", err)
	}
}

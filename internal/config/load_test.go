package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

func mistakesOf(err error) string {
	if err == nil {
		return ""
	}
	text := strings.TrimSuffix(err.Error(), "\ndocs/configuration.md lists the settings")
	return regexp.MustCompile(`(?m)^/.*slipway\.yaml:`).ReplaceAllString(text, "")
}

func TestEveryMistakeInTheFileIsReportedAtOnce(t *testing.T) {
	_, err := load(t, `worker: 2
retryFor: 30
api:
  lisen: x
  sharePort: "true"
storageClass: fast
nats.url: nats://bus
etcd: {endpoints: a:1, leaseTTL: 1d}
limits: {uploadBytes: 8Gi, models: 2.5, requestRate: fast}
build:
  secrets: [{id: a, secrt: b}]
  job:
    resources: {limits: {memory: lots}}
    nodeSelecter: {}
retryFor: 1h
---
kubernetes: {route: {shared: {prot: 80}}, initializers: [a]}
`)
	want := `1: worker: unknown key; the nearest known one is workers
2: retryFor: must be a duration with a unit, such as 30s, 15m or 72h
4: api.lisen: unknown key; the nearest known one is api.listen
5: api.sharePort: must be true or false, without quotes
6: storageClass: unknown key; the nearest known one is kubernetes.store.storageClass
7: nats.url: write each part of the key on a line of its own, indented under the one before
8: etcd.endpoints: must be a list, such as [a, b]
8: etcd.leaseTTL: must be a duration with a unit, such as 30s, 15m or 72h
9: limits.uploadBytes: must be a whole number with no unit
9: limits.models: must be a whole number with no unit
9: limits.requestRate: must be a number, such as 0.5
11: build.secrets[0].secrt: unknown key; the nearest known one is build.secrets[0].secret
13: build.job.resources.limits.memory: must be a quantity such as 2, 500m or 1Gi
14: build.job.nodeSelecter: unknown key; the nearest known one is build.job.nodeSelector
15: retryFor: given twice, first on line 2
17: kubernetes.route.shared.prot: unknown key; the nearest known one is kubernetes.route.shared.port
17: kubernetes.initializers: must be a mapping, written as key: value with a space after the colon`
	if got := mistakesOf(err); got != want {
		t.Errorf("the mistakes are\n%s\nwant\n%s", got, want)
	}
}

func TestNoMistakeQuotesASecret(t *testing.T) {
	for text, want := range map[string]string{
		"api: {token:hunter2}":             "api.token: the key needs a colon and a space",
		"api:\n  token:hunter2":            "api: must be a mapping",
		"api: {token: [hunter2]}":          "api.token: must be a single value",
		"api: {tokn: hunter2}":             "the nearest known one is api.token",
		"api:\n  token: *hunter2":          "starts with * needs quotes",
		"api:\n  token: !hunter2":          "api.token: a value that starts with ! or & needs quotes",
		"api:\n  token: &hunter2":          "api.token: a value that starts with ! or & needs quotes",
		"api:\n  token: @hunter2":          "2: invalid YAML",
		"api:\n  token: !!int hunter2":     "cannot be read",
		"nats: nats://user:hunter2@bus":    "nats: must be a mapping",
		"api: &hunter2 {<<: *hunter2}":     "cannot be read",
		"build: {args: {A: {B: hunter2}}}": "build.args.A: must be a single value",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, want %q and no secret", text, err, want)
		}
	}
	t.Setenv("SLIPWAY_BUILD_ARGS", "INDEX=https://user:hunter2@host")
	t.Setenv("SLIPWAY_WORKERS", "hunter2")
	t.Setenv("SLIPWAY_API_TOKN", "hunter2")
	_, err := ForServer("", Default())
	want := `SLIPWAY_BUILD_ARGS: build.args: must be a mapping, written as key: value with a space after the colon
SLIPWAY_WORKERS: workers: must be a whole number with no unit
SLIPWAY_API_TOKN: unknown variable; the nearest known one is SLIPWAY_API_TOKEN`
	if got := mistakesOf(err); got != want {
		t.Errorf("the mistakes are\n%s\nwant\n%s", got, want)
	}
}

func TestWhatToolsWriteIsRead(t *testing.T) {
	cfg, err := load(t, `---
retryFor: 0
workers:
limits: {uploadBytes: 8.589934592e+09}
nats: {tls: &tls {caFile: ca.pem}, password: 0123}
etcd: {tls: {<<: *tls, keyFile: key.pem}}
build: {python: {version: 3.10}}
---
`)
	if err != nil || cfg.RetryFor != 0 || cfg.Workers != 8 || cfg.Limits.UploadBytes != 8<<30 || cfg.NATS.Password != "0123" ||
		cfg.Etcd.TLS != (TLS{CAFile: "ca.pem", KeyFile: "key.pem"}) || cfg.Build.Python.Version != "3.10" {
		t.Errorf("the settings are %+v, %v", cfg, err)
	}
	written, err := yaml.Marshal(Default())
	if err != nil {
		t.Fatal(err)
	}
	if cfg, err = load(t, string(written)); err != nil || !reflect.DeepEqual(cfg.Fingerprints(), Default().Fingerprints()) {
		t.Errorf("the defaults came back as %+v, %v", cfg, err)
	}
}

func TestAVariableSetsAListOfAnyType(t *testing.T) {
	type pair struct {
		Name string `yaml:"name"`
	}
	type lists struct {
		Hosts   []string        `yaml:"hosts"`
		Flags   []string        `yaml:"flags"`
		Targets []Target        `yaml:"targets"`
		Ports   []int           `yaml:"ports"`
		Waits   []time.Duration `yaml:"waits"`
		Pairs   []pair          `yaml:"pairs"`
		Cleared []string        `yaml:"cleared"`
	}
	for name, value := range map[string]string{
		"HOSTS": "[::1]:2379, *.example.com,", "FLAGS": `["--a=1,2", --b]`, "TARGETS": "local", "PORTS": "1, 2", "WAITS": "1s,0", "PAIRS": "[{name: a}]", "CLEARED": "[]",
	} {
		t.Setenv(variablePrefix+name, value)
	}
	got := lists{Hosts: []string{"a", "b", "c"}, Cleared: []string{"a"}}
	want := lists{
		[]string{"[::1]:2379", "*.example.com"}, []string{"--a=1,2", "--b"}, []Target{TargetLocal}, []int{1, 2}, []time.Duration{time.Second, 0}, []pair{{"a"}}, []string{},
	}
	if mistakes := fromEnvironment(reflect.ValueOf(&got).Elem()); len(mistakes) > 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("the lists are %+v, with the mistakes %q", got, mistakes)
	}
}

func TestOnlyAServerMindsItsVariables(t *testing.T) {
	file := filepath.Join(t.TempDir(), "slipway.yaml")
	if err := os.WriteFile(file, []byte("workers: 3"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(FileVariable, file)
	for _, name := range []string{
		"SERVER", "TOKEN", "DIR", "CA", "CI", "VERSION", "OCI_PLAIN_HTTP", "SERVICE_HOST", "PORT",
		"NATS_SERVICE_HOST", "NATS_SERVICE_PORT", "NATS_SERVICE_PORT_CLIENT", "NATS_PORT", "NATS_PORT_4222_TCP", "NATS_PORT_4222_TCP_PORT",
	} {
		t.Setenv(variablePrefix+name, "x")
	}
	if cfg, err := ForServer("", Default()); err != nil || cfg.Workers != 3 {
		t.Errorf("a server has %d workers, %v", cfg.Workers, err)
	}
	if cfg, err := ForServer(os.DevNull, Default()); err != nil || cfg.Workers != 8 {
		t.Errorf("with --config, a server has %d workers, %v", cfg.Workers, err)
	}
	for name, meant := range map[string]string{"LOGLEVEL": "LOG_LEVEL", "ETCD_ENDPOINT": "ETCD_ENDPOINTS", "CONFG": "CONFIG", "ETCD_PORT": "ETCD_"} {
		t.Setenv(variablePrefix+name, "x")
		want := "SLIPWAY_" + name + ": unknown variable; the nearest known one is SLIPWAY_" + meant
		if _, err := ForServer("", Default()); !strings.Contains(mistakesOf(err), want) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	if cfg, err := Load("", Default()); err != nil || cfg.Workers != 8 {
		t.Errorf("another command has %d workers, %v", cfg.Workers, err)
	}
}

func TestNoSecretHasAFingerprint(t *testing.T) {
	secret := regexp.MustCompile(`(?i)(token|password|headers|\.url)$`)
	for key := range Default().Fingerprints() {
		if secret.MatchString(key) {
			t.Errorf("%s looks like a secret; add it to ownSettings", key)
		}
	}
}

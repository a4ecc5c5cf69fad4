package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func load(t *testing.T, text string) (Config, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "slipway.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(file, Default())
}

func TestTheEnvironmentOverridesTheFile(t *testing.T) {
	t.Setenv("SLIPWAY_WORKERS", "5")
	t.Setenv("SLIPWAY_ETCD_ENDPOINTS", "a:1, b:2")
	t.Setenv("SLIPWAY_ETCD_LEASE_TTL", "3s")
	t.Setenv("SLIPWAY_REGISTRY_PLAIN_HTTP", "true")
	cfg, err := load(t, "\ufeff---\r\nworkers: 2\r\nretryFor: 5m\r\n---\r\nnats: {url: nats://bus}\r\n")
	if err != nil {
		t.Fatal(err)
	}
	if cfg.Workers != 5 || cfg.RetryFor != 5*time.Minute || cfg.NATS.URL != "nats://bus" || cfg.NATS.Replicas != 1 ||
		!slices.Equal(cfg.Etcd.Endpoints, []string{"a:1", "b:2"}) || cfg.Etcd.LeaseTTL != 3*time.Second || !cfg.Registry.PlainHTTP {
		t.Errorf("the settings are %+v", cfg)
	}
}

func TestValidationNamesEveryMistake(t *testing.T) {
	cfg := Default()
	cfg.DataDir, cfg.Workers = "/data", 0
	if err := cfg.Validate(); err == nil || !strings.Contains(err.Error(), "workers") || !strings.Contains(err.Error(), "registry.address") {
		t.Errorf("validation gave %v", err)
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	var check func(prefix string, section reflect.Type)
	check = func(prefix string, section reflect.Type) {
		for field := range section.Fields() {
			key := prefix + field.Tag.Get("yaml")
			if isSection(field.Type) && field.Type != reflect.TypeFor[TLS]() {
				check(key+".", field.Type)
			} else if !strings.Contains(string(page), "`"+key+"`") {
				t.Errorf("docs/configuration.md lacks %s", key)
			}
		}
	}
	check("", reflect.TypeFor[Config]())
}

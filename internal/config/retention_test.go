package config

import (
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

func TestALifetimeIsADurationOrForever(t *testing.T) {
	t.Setenv("SLIPWAY_RETENTION_ETCD_HISTORY", "forever")
	cfg, err := load(t, "retention: {revisions: forever, logs: 2h}")
	if r := cfg.Retention; err != nil || r.Revisions != Forever || r.EtcdHistory != Forever || r.Logs != Lifetime(2*time.Hour) {
		t.Fatalf("the settings are %+v, with %v", r, err)
	}
	if Forever.Over(time.Time{}, time.Now()) {
		t.Error("forever is over")
	}
	// `slipway dev` writes the settings for its children.
	var again Retention
	if text, err := yaml.Marshal(cfg.Retention); err != nil || yaml.Unmarshal(text, &again) != nil || again != cfg.Retention {
		t.Errorf("%s came back as %+v, with %v", text, again, err)
	}
	t.Setenv("SLIPWAY_RETENTION_ETCD_HISTORY", "")
	for _, text := range []string{"uploads: 0", "uploads: 30d", "requests: -1h", "etcdHistory: 5s"} {
		if cfg, err = load(t, "retention: {"+text+"}"); err == nil {
			err = cfg.validateRetention()
		}
		if err == nil || !strings.Contains(err.Error(), "retention."+strings.Split(text, ":")[0]) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

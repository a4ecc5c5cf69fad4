package config

import (
	"strings"
	"testing"
	"time"
)

func TestScopeIsValidated(t *testing.T) {
	for want, scope := range map[string]Scope{
		"":                       {Namespaces: []string{"a", "b"}, Installation: "team-a", LeaseDuration: time.Minute},
		"from 2s to 10m":         {LeaseDuration: time.Hour},
		"whole seconds":          {LeaseDuration: 2500 * time.Millisecond},
		"such as team-a":         {Installation: "Team A"},
		"not a namespace's name": {Namespaces: []string{"*"}},
		"has a twice":            {Namespaces: []string{"a", "b", "a"}},
		"has slipway-system":     {Namespaces: []string{"slipway-system"}},
		"has kube-public":        {Namespaces: []string{"kube-public"}},
	} {
		cfg := Default()
		cfg.Target, cfg.Scope = TargetKubernetes, scope
		if err := cfg.validateScope(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q", scope, err, want)
		}
	}
}

package buildkit

import (
	"strings"
	"testing"

	"github.com/moby/buildkit/solver/pb"
	"github.com/moby/buildkit/sourcepolicy"
	policy "github.com/moby/buildkit/sourcepolicy/pb"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/registry"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
)

// BuildKit's own evaluator only matches text, so nothing is fetched.
func TestWhatABuildMayRead(t *testing.T) {
	for _, c := range []struct {
		source  string
		shared  bool
		refusal string
	}{
		{"local://context", true, ""},
		{"https://files.test/169.254.0.1/a", true, ""},
		{"https://169.254.0.1.files.test/a", true, ""},
		{"docker-image://r.test/base:1@sha256:1", true, ""},
		{"docker-image://r.test/base@sha256:2", false, "not pinned"},
		{"git://forge.test/a.git#main", false, ""},
		{"git://forge.test/a.git#main", true, "build.context"},
		{"git://169.254.0.1/a.git", false, "link-local"},
		{"http://u:p@169.254.0.1:80/a?b", false, "link-local"},
		{"https://[FE80::1]", true, "link-local"},
		{"http://[::ffff:169.254.0.1]/a", true, "link-local"},
	} {
		run := steps.Run{Recipe: steps.Recipe{Images: []string{"r.test/base@sha256:1"}}, Shared: c.shared}
		_, err := sourcepolicy.NewEngine([]*policy.Policy{sourcePolicy(run)}).Evaluate(t.Context(), &pb.SourceOp{Identifier: c.source})
		if err != nil {
			err = denial(run.Recipe, steps.Mask{}.Clean(err.Error()))
		}
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestASharedDaemonRunsNoTenantsFrontend(t *testing.T) {
	client := rt.Must(registry.New(config.Registry{Address: "r.test/p", Shared: []string{"tools", "base."}}, netguard.Open()))
	pinned := "@sha256:" + strings.Repeat("a", 64)
	for frontend, admitted := range map[string]bool{
		"r.test/p/tools/dockerfile": true, "r.test/p/base.tools/dockerfile": true,
		"r.test/p/a/dockerfile": false, "r.test/p/tools-of-a/dockerfile": false, "other.test/docker/dockerfile": false,
	} {
		if err := admitFrontend(steps.Recipe{Dockerfile: "# syntax=" + frontend + pinned + "\nFROM scratch"}, client); (err == nil) != admitted {
			t.Errorf("%s: %v", frontend, err)
		}
	}
}

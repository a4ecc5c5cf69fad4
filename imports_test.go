package slipway

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/slipway-ml/slipway/"

// layers may import only themselves and those after them.
var layers = []string{"cmd", "services", "internal", "pkg"}

// forbidden says why one package may not import another, or "".
func forbidden(importer, imported string) string {
	path, ours := strings.CutPrefix(imported, module)
	if !ours {
		return ""
	}
	from, to := strings.Split(strings.TrimPrefix(importer, module), "/"), strings.Split(path, "/")
	switch fromLayer := slices.Index(layers, from[0]); {
	case fromLayer < 0:
	case slices.Index(layers, to[0]) < fromLayer:
		return "imports point from cmd to services to internal to pkg"
	case from[0] == "services" && to[0] == "services" && from[1] != to[1]:
		return "services never import each other"
	}
	return ""
}

func TestTheRuleOnImportsCanFail(t *testing.T) {
	for _, pair := range [][2]string{{"pkg/spec", "internal/api"}, {"internal/cli", "services/planner"}, {"services/builder", "services/seeder/x"}, {"cmd/slipway", "test/rig"}} {
		if forbidden(module+pair[0], module+pair[1]) == "" {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
}

func TestImportsPointOneWay(t *testing.T) {
	out, err := exec.Command("go", "list", "-json=ImportPath,Imports,TestImports,XTestImports,Deps", "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	var sawEvents bool
	for decoder := json.NewDecoder(strings.NewReader(string(out))); decoder.More(); {
		var p struct {
			ImportPath                               string
			Imports, TestImports, XTestImports, Deps []string
		}
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		for _, imported := range slices.Concat(p.Imports, p.TestImports, p.XTestImports) {
			if why := forbidden(p.ImportPath, imported); why != "" {
				t.Errorf("%s imports %s: %s", p.ImportPath, imported, why)
			}
		}
		if p.ImportPath != module+"pkg/events" {
			continue
		}
		sawEvents = true
		for _, dep := range p.Deps {
			if strings.HasPrefix(dep, "k8s.io/") || strings.HasPrefix(dep, "go.etcd.io/") {
				t.Errorf("pkg/events depends on %s, which would weigh on every program that publishes", dep)
			}
		}
	}
	if !sawEvents {
		t.Error("go list did not name pkg/events")
	}
}

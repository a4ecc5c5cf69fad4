package python

import (
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// What is to be installed comes from the context alone, and a mistake fails for good.
func FuzzRead(f *testing.F) {
	f.Add("numpy==2 \\\n --hash=sha256:0 # note\n-r more/b.txt\n-e ./lib[x]\n-f wheels\n", "cpython@3.12", false)
	f.Add("a @ file:///${PROJECT_ROOT}/wheels/a.whl ; python_version>'3'\n-c ../up.txt\n-r link/b.txt", "system", false)
	f.Add("-r link/b.txt", "system", false)
	f.Add("[project]\nname = 'a'\ndependencies = ['numpy>=2', 'b @ file:lib']\n[tool.uv.sources]\nb = {path = 'lib'}\n", "# none\n3.12.4/envs/a", true)
	f.Fuzz(func(t *testing.T, text, version string, isTOML bool) {
		if strings.HasPrefix(text, "-> ") || strings.HasPrefix(version, "-> ") {
			return
		}
		name := "requirements.txt"
		if isTOML {
			name = "pyproject.toml"
		}
		given := files{name: text, versionFile: version, "more/b.txt": "../lib\n", "lib/setup.py": "", "wheels/a.whl": "", "link": "-> more"}
		p, err := Read(t.Context(), given.tree(), spec.Python{})
		if err != nil {
			if fault.Of(err).Kind != fault.KindPermanent {
				t.Errorf("%v would be retried", err)
			}
			return
		}
		if err := p.Files.Listing.Validate(); err != nil || strings.Trim(p.Version, "0123456789.") != "" {
			t.Errorf("got Python %q and %+v (%v)", p.Version, p.Files.Listing, err)
		}
		for _, file := range p.Files.Listing.Files {
			// An included file is kept under the name that the installer asks for, which may lead through a link.
			_, found := given.tree().Find(file.Path)
			if _, listed := given[file.Path]; !listed && !found && file.Path != p.Requirements {
				t.Errorf("%s is not of the context", file.Path)
			}
		}
		if p.Requirements == "" {
			return
		}
		installed, err := p.Files.ReadFile(t.Context(), p.Requirements)
		if err != nil {
			t.Fatal(err)
		}
		// An installer's messages name lines, which must be those of the file as it was written.
		if written := strings.Count(text, "\n") + strings.Count(text, "\r") + 1; !isTOML && strings.Count(string(installed), "\n") > written {
			t.Errorf("%q became %q", text, installed)
		}
	})
}

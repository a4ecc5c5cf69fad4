package python

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/slipway-ml/slipway/internal/dockerfile"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// files maps paths to text, or to "-> TARGET" for a link.
type files map[string]string

func (f files) tree() snapshot.Tree {
	var links source.Listing
	for name, text := range f {
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			links.Files = append(links.Files, source.File{Path: name, Link: target})
		}
	}
	tree := snapshot.New(links, nil).With("server.py", []byte("code"))
	for name, text := range f {
		if !strings.HasPrefix(text, "-> ") {
			tree = tree.With(name, []byte(text))
		}
	}
	return tree
}

func read(t *testing.T, f files, asked spec.Python) Project {
	t.Helper()
	p, err := Read(t.Context(), f.tree(), asked)
	if err == nil {
		err = p.Files.Listing.Validate()
	}
	if err != nil {
		t.Fatal(err)
	}
	return p
}

const poetry = "[build-system]\nbuild-backend = 'poetry.core.masonry.api'\n[tool.poetry.dependencies]\nnumpy = '^2'\n"

func TestWhatInstallingNeeds(t *testing.T) {
	for name, c := range map[string]struct {
		files files
		asked string
		// kept lists the paths in Files, and text is that of the requirements.
		kept, text string
	}{
		"nothing":       {},
		"only comments": {files: files{"requirements.txt": "# none yet\n--no-index\n"}},
		"only settings": {files: files{"pyproject.toml": "[tool.ruff]\nline-length = 99\n"}},
		"requirements first": {
			files: files{"requirements.txt": "a\n", "pyproject.toml": "broken ["}, kept: "requirements.txt", text: "a\n",
		},
		"lines keep their numbers": {
			files: files{"requirements.txt": "# one \\\na==1 \\\n  --hash=sha256:00 \\\n  --hash=sha256:11\n  # via b\nb @ https://h/b.zip#sha256=0 # two\nc \\"},
			kept:  "requirements.txt", text: "\na==1   --hash=sha256:00   --hash=sha256:11\n\n\n\nb @ https://h/b.zip#sha256=0\nc\n",
		},
		"nested": {
			files: files{"req/prod.txt": "-rbase.txt\n--constraint=../pins.txt\n-r 'base.txt'\n-r https://h/r.txt\n", "req/base.txt": "a", "pins.txt": "a<2", "req/dev.txt": "b"},
			asked: "./req/prod.txt", kept: "pins.txt req/base.txt req/prod.txt",
		},
		"local packages": {
			files: files{
				"requirements.txt": ".\\w\\a.whl[x]; os_name == 'posix'\nb[y] @ file:///${PROJECT_ROOT}/lib\nc.tar.gz --hash=sha256:0\ngit+https://${TOKEN}@h/d@v1\n",
				"w/a.whl":          "a", "w/other.whl": "o", "lib/setup.py": "b", "lib2/setup.py": "o", "c.tar.gz": "c",
			},
			kept: "c.tar.gz lib/setup.py requirements.txt w/a.whl",
			text: "./w/a.whl[x]; os_name == 'posix'\n./lib[y]\n./c.tar.gz --hash=sha256:0\ngit+https://${TOKEN}@h/d@v1\n",
		},
		"a wheel beside its file": {
			files: files{"env/r.txt": "./wheels/a.whl", "env/wheels/a.whl": "a"}, asked: "env/r.txt", kept: "env/r.txt env/wheels/a.whl", text: "./env/wheels/a.whl\n",
		},
		"find-links": {
			files: files{"requirements.txt": "--no-index -f . --find-links w\n-f /opt/wheels\n-f https://h/\na", "a.whl": "a", "w/b.tar.gz": "b", "w/README": "no"},
			kept:  "a.whl requirements.txt w/b.tar.gz",
		},
		"the project itself": {files: files{"requirements.txt": ".[gpu]"}, kept: "requirements.txt server.py", text: ".[gpu]\n"},
		"no ignore rules":    {files: files{"requirements.txt": ".", ".dockerignore": "*.txt"}, kept: "requirements.txt server.py"},
		"editable":           {files: files{"requirements.txt": "--editable=."}, kept: "requirements.txt server.py", text: "-e .\n"},
		"a linked file":      {files: files{"requirements.txt": "-> req/a.txt", "req/a.txt": "a"}, kept: "requirements.txt", text: "a\n"},
		"a file included through a link": {
			files: files{"requirements.txt": "-r l/a.txt", "l": "-> real", "real/a.txt": "b"},
			kept:  "l/a.txt requirements.txt", text: "-r l/a.txt\n",
		},
		"a linked directory": {
			files: files{"requirements.txt": "-r l/a.txt\nl/a.whl", "l": "-> real", "real/a.whl": "a", "real/a.txt": "b"},
			kept:  "l real/a.txt real/a.whl requirements.txt server.py",
		},
		"pyproject": {
			files: files{"pyproject.toml": "[project]\ndynamic = ['version']\ndependencies = ['a>=1; python_version < \"4\"', 'b @ {root:uri}/b.whl']\n[tool.uv.sources]\ndev = {path = 'x'}\n", "b.whl": "b"},
			kept:  "b.whl pyproject-dependencies.txt", text: "a>=1; python_version < \"4\"\n./b.whl\n",
		},
		"dynamic":  {files: files{"p/pyproject.toml": "[project]\ndynamic = ['dependencies']\n"}, asked: "p/pyproject.toml", kept: "p/pyproject.toml pyproject-dependencies.txt", text: "./p\n"},
		"setup.py": {files: files{"pyproject.toml": "", "setup.py": "x"}, kept: "pyproject-dependencies.txt pyproject.toml server.py setup.py", text: ".\n"},
		"Poetry":   {files: files{"pyproject.toml": poetry}, kept: "pyproject-dependencies.txt pyproject.toml server.py", text: ".\n"},
		"Poetry 2": {files: files{"pyproject.toml": poetry + "[project]\ndependencies = ['a']\n"}, kept: "pyproject-dependencies.txt", text: "a\n"},
	} {
		t.Run(name, func(t *testing.T) {
			p := read(t, c.files, spec.Python{Requirements: c.asked})
			var kept []string
			for _, f := range p.Files.Listing.Files {
				kept = append(kept, f.Path)
			}
			if got := strings.Join(kept, " "); got != c.kept || p.NeedsInstall() != (c.kept != "") || p.Editable != (name == "editable") {
				t.Errorf("it keeps %q, want %q; %+v", got, c.kept, p)
			}
			if text, _ := p.Files.ReadFile(t.Context(), p.Requirements); c.text != "" && string(text) != c.text {
				t.Errorf("it installs %q, want %q", text, c.text)
			}
		})
	}
}

func TestWhatChangesNothingThatIsInstalled(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a==1\r\nb\r\n")
	const project = "[project]\ndependencies = ['a']\n"
	for _, same := range [][]files{
		{
			{"requirements.txt": "a==1\nb\n"},
			{"requirements.txt": "a==1\nb", "other.py": "more code"},
			{"requirements.txt": utf16},
			{"requirements.txt": "\ufeffa==1\u00a0\r\n\tb  # caf\xe9\r\n\r\n"},
			{"requirements.txt": "a==1\rb\r"},
		},
		{
			{"pyproject.toml": project},
			{"pyproject.toml": "\ufeff# caf\xe9\r\n" + project + "version = '2'\r\n[tool.ruff]\r\nfix = true\r\n"},
		},
	} {
		want := read(t, same[0], spec.Python{})
		for _, f := range same[1:] {
			got := read(t, f, spec.Python{})
			if got.Files.URI() != want.Files.URI() || got.Dockerfile("base", nil, nil) != want.Dockerfile("base", nil, nil) {
				t.Errorf("%q differs from %q", f, same[0])
			}
		}
	}
}

func TestVersion(t *testing.T) {
	for text, want := range map[string]string{
		"3.12\n": "3.12", "\ufeff# why\r\n\r\n 3.11.4 3.10\r\n3.9": "3.11.4", "cpython@3.13": "3.13", "python3.10": "3.10",
		"cpython-3.12.4-linux-x86_64-gnu": "3.12.4", "3.12.1/envs/iris": "3.12.1", "system": "", "": "",
	} {
		if got := read(t, files{versionFile: text}, spec.Python{}).Version; got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
	if got := read(t, files{versionFile: "my-env"}, spec.Python{Version: "3.9"}).Version; got != "3.9" {
		t.Errorf("the document's version gave way to %q", got)
	}
}

func TestMistakes(t *testing.T) {
	for want, f := range map[string]files{
		"requirements.txt:2: base.txt is not in the build context":    {"requirements.txt": "a\n-r base.txt"},
		"requirements.txt:1: ../lib is not in the build context":      {"requirements.txt": "-e ../lib"},
		"requirements.txt:1: /croot/six/work is a path on the":        {"requirements.txt": "six @ file:///croot/six/work"},
		"requirements.txt:1: C:/w/a.whl is a path on the":             {"requirements.txt": `C:\w\a.whl`},
		"requirements.txt:1: the option needs":                        {"requirements.txt": "-r"},
		"requirements.txt:1: a quote is not closed":                   {"requirements.txt": "-r 'a"},
		"requirements.txt:1: the line is not UTF-8":                   {"requirements.txt": "caf\xe9"},
		"requirements.txt: it is not text in one encoding":            {"requirements.txt": "a\nb\x00\r\x00\n\x00"},
		"b.txt:1: requirements.txt includes itself":                   {"requirements.txt": "-r b.txt", "b.txt": "-c requirements.txt"},
		"pyproject.toml:2: ":                                          {"pyproject.toml": "[project]\ndependencies = [a]"},
		"pyproject.toml:2: the value has the wrong type":              {"pyproject.toml": "[project]\ndependencies = 'a'"},
		`"-r x" in [project] dependencies is not a requirement`:       {"pyproject.toml": "[project]\ndependencies = ['-r x']"},
		"pyproject.toml:2: the line has a non-breaking space":         {"pyproject.toml": "[project]\nname =\u00a0'a'"},
		"only Poetry can read":                                        {"pyproject.toml": poetry + "[tool.poetry]\npackage-mode = false"},
		"pip cannot follow the Poetry source of own":                  {"pyproject.toml": poetry + "own = {version = '1', source = 'ours'}"},
		"pip cannot follow [tool.uv.sources], which has my_lib":       {"pyproject.toml": "[project]\ndependencies = ['My-Lib>1']\n[tool.uv.sources]\nmy_lib = {git = 'x'}"},
		`.python-version:1: "pypy3.10" is not a version of CPython 3`: {versionFile: "pypy3.10"},
	} {
		wantInvalid(t, f, "", want)
	}
	wantInvalid(t, nil, "prod.txt", "prod.txt in the build context")
	wantInvalid(t, files{"uv.lock": "x"}, "uv.lock", "export it to requirements.txt")
	wantInvalid(t, files{"pyproject.toml": "[tool.ruff]"}, "pyproject.toml", "has no [project] table")
}

func wantInvalid(t *testing.T, f files, asked, want string) {
	t.Helper()
	_, err := Read(t.Context(), f.tree(), spec.Python{Requirements: asked})
	if err == nil || !strings.Contains(err.Error(), want) || fault.Of(err).Reason != fault.InvalidBuild {
		t.Errorf("%q: got %v, want %q", f, err, want)
	}
}

func TestDockerfile(t *testing.T) {
	const name = `my "reqs" $(id).txt`
	p := read(t, files{name: "a"}, spec.Python{Requirements: name, SystemPackages: []string{"libgomp1", "ffmpeg=7:5"}})
	args := map[string]string{"PIP_INDEX_URL": "https://index.test", "https_proxy": "http://proxy.test"}
	text := p.Dockerfile("base", args, []string{"netrc", "PIP_EXTRA_INDEX_URL", "pip.conf"})
	if _, err := dockerfile.Parse("generated", []byte(text), dockerfile.Options{}); err != nil {
		t.Fatal(err)
	}
	rest := text
	for _, want := range []string{
		`"sh","ffmpeg=7:5","libgomp1"]`, "\nARG PIP_INDEX_URL\n", "id=PIP_EXTRA_INDEX_URL,env=PIP_EXTRA_INDEX_URL ", "id=netrc,target=/root/.netrc ",
		"PIP_CONFIG_FILE=/run/secrets/pip.conf", `"--requirement=my \"reqs\" $(id).txt"]`, "\nENV PYTHONUNBUFFERED=1",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing or out of order in\n%s", want, text)
		}
	}
	for _, unwanted := range append(slices.Collect(maps.Values(args)), "https_proxy", "type=secret", "COPY") {
		if text := p.Dockerfile("base", args, nil); strings.Contains(text, unwanted) {
			t.Errorf("%q is in\n%s", unwanted, text)
		}
	}
}

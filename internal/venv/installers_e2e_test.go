//go:build e2e

package venv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/python/pythontest"
)

func newUVFixture(t *testing.T) *fixture {
	uv, err := exec.LookPath("uv")
	if err != nil {
		t.Fatal(err)
	}
	f := newFixture(t)
	f.check(os.Symlink(uv, filepath.Join(f.bin, "uv")))
	return f
}

func TestWithUV(t *testing.T) {
	f := newUVFixture(t)
	installs(f, "greeter") // uv takes a refusal for an absence.
	f.index = pythontest.StartIndex(t, "127.0.0.1", pythontest.Module("words", "1.0"))
	t.Setenv("PIP_INDEX_URL", f.index.URL)
	host := f.ensure(f.request("requirements.txt", "words"))
	f.wantOutput(host, "uv", "python", "-c", "from importlib.metadata import distribution as d; print(d('words').read_text('INSTALLER'))")
	f.wantFailure(f.request("requirements.txt", "words==9"), fault.KindPermanent, fault.BuildFailed, "words==9")
	f.index.Intercept(pythontest.Offline)
	f.wantFailure(f.request("requirements.txt", "words==1"), fault.KindTransient, fault.SourceUnavailable, "")
	// The tests' settings let uv download nothing.
	f.wantFailure(f.request(".python-version", "3.99"), fault.KindPermanent, fault.BuildFailed, "getting Python 3.99 through uv")
}

func TestProjectsThatAreBuilt(t *testing.T) {
	for installer, start := range map[string]func(*testing.T) *fixture{"pip": newFixture, "uv": newUVFixture} {
		t.Run(installer, func(t *testing.T) {
			f := start(t)
			for _, more := range [][]string{nil, {"requirements.txt", "-e ."}} {
				host := f.ensure(f.request(append(pythontest.Package("words<2"), more...)...))
				f.wantOutput(host, "1.0", "python", "-c", "import own, words; print(words.VERSION)")
			}
		})
	}
}

func TestAnInterpreterWithoutPip(t *testing.T) {
	f := newFixture(t)
	r := f.request("requirements.txt", "greeter")
	py, err := r.interpreter(f.Context())
	f.check(err)
	py.HasPip = false
	f.check(r.ensureVenv(f.Context(), filepath.Join(f.dataDir, r.host(py).Venv), py))
	f.wantOutput(r.host(py), "hello 2.0", "greet")
}

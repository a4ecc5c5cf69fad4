package venv

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/python"
	"github.com/slipway-ml/slipway/internal/python/pythontest"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// fixture is a host whose PATH is bin, with python3 alone in it, and whose installers reach only index.
type fixture struct {
	*testing.T
	dataDir, bin string
	index        *pythontest.Index
}

func newFixture(t *testing.T) *fixture {
	greeter := pythontest.Wheel{
		Name: "greeter", Version: "1.0", Requires: []string{"words"}, Scripts: map[string]string{"greet": "greeter:main"},
		Files: map[string]string{"greeter.py": "import words\ndef main(): print('hello', words.VERSION)\n"},
	}
	f := &fixture{T: t, dataDir: filepath.Join(t.TempDir(), "my data"), bin: t.TempDir()}
	f.index = pythontest.StartIndex(t, "127.0.0.1", greeter, pythontest.Module("words", "1.0"), pythontest.Module("words", "2.0"))
	f.check(os.Symlink(pythontest.FindHost(t).Executable, filepath.Join(f.bin, "python3")))
	for name, value := range f.index.Env() {
		t.Setenv(name, value)
	}
	t.Setenv("PATH", f.bin)
	t.Setenv("HOME", t.TempDir())
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) script(name, text string) {
	f.check(os.WriteFile(filepath.Join(f.bin, name), []byte("#!/bin/sh\nPATH=/usr/bin:/bin\n"+text), 0o755))
}

// request takes paths and texts in turn.
func (f *fixture) request(files ...string) Request {
	var tree snapshot.Tree
	for i := 0; i < len(files); i += 2 {
		tree = tree.With(files[i], []byte(files[i+1]))
	}
	project, err := python.Read(f.Context(), tree, spec.Python{})
	f.check(err)
	return Request{DataDir: f.dataDir, Namespace: "team", Context: tree, WorkDir: "/app", Project: project, Log: func(line string) { f.Log(line) }}
}

func (f *fixture) ensure(r Request) revision.Host {
	f.Helper()
	host, err := Ensure(f.Context(), r)
	f.check(err)
	return host
}

func (f *fixture) wantOutput(host revision.Host, want, program string, args ...string) {
	f.Helper()
	if out, err := exec.Command(filepath.Join(f.dataDir, host.Venv, "bin", program), args...).CombinedOutput(); strings.TrimSpace(string(out)) != want {
		f.Errorf("%s printed %q (%v), want %q", program, out, err, want)
	}
}

func (f *fixture) wantFailure(r Request, kind fault.Kind, reason fault.Reason, text string) (message string) {
	f.Helper()
	_, err := Ensure(f.Context(), r)
	if err == nil || fault.Of(err).Kind != kind || fault.Of(err).Reason != reason || !strings.Contains(err.Error(), text) {
		f.Fatalf("got %v, want %s with %q", err, reason, text)
	}
	if left, _ := filepath.Glob(filepath.Join(f.dataDir, "venvs", "team", "*", "scratch")); len(left) > 0 || Cached(r) {
		f.Errorf("the failed build counts as done, or left %v", left)
	}
	return err.Error()
}

func TestWithPip(t *testing.T) { installs(newFixture(t), "refused access") }

// installs is what holds for every installer.
func installs(f *fixture, refusal string) {
	local := pythontest.Module("local", "3.0")
	r := f.request("requirements.txt", "\ufeffgreeter\r\n-c req/pins.txt\r\n.\\wheels\\"+local.FileName(), "req/pins.txt", "words<2", "wheels/"+local.FileName(), string(local.Bytes()))
	f.index.RequireLogin("reader", "hunter22")
	f.wantFailure(r, fault.KindPermanent, fault.BuildFailed, refusal)

	r.Secrets = map[string]string{"netrc": "machine 127.0.0.1 login reader password hunter22\n"}
	f.index.Intercept(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	f.wantFailure(r, fault.KindTransient, fault.SourceUnavailable, "does not answer")

	f.index.Intercept(nil)
	host := f.ensure(r)
	f.wantOutput(host, "hello 1.0", "greet")
	f.wantOutput(host, "3.0", "python", "-c", "import local; print(local.VERSION)")
	if left, _ := os.ReadDir(filepath.Join(f.dataDir, host.Venv, "..")); len(left) != 1 {
		f.Errorf("more than the environment is left: %v", left)
	}
}

func TestWhatIsReused(t *testing.T) {
	f := newFixture(t)
	runs := filepath.Join(f.TempDir(), "runs")
	f.script("uv", "echo run >>"+runs)
	r := f.request("requirements.txt", "a", "server.py", "one")
	if Cached(r) {
		t.Error("it is cached before it is made")
	}
	var builders sync.WaitGroup
	for range 3 {
		builders.Go(func() {
			if _, err := Ensure(f.Context(), r); err != nil {
				t.Error(err)
			}
		})
	}
	builders.Wait()
	first, edited := f.ensure(r), f.ensure(f.request("requirements.txt", "a # why", "server.py", "two"))
	code, _ := os.ReadFile(filepath.Join(f.dataDir, edited.Root, "app", "server.py"))
	if ran, _ := os.ReadFile(runs); string(ran) != "run\n" || string(code) != "two" || edited.Venv != first.Venv || edited.Root == first.Root || !Cached(r) {
		t.Errorf("the installer's runs are %q and the code is %q, in %+v after %+v", ran, code, edited, first)
	}

	py, err := r.interpreter(f.Context())
	f.check(err)
	for what, change := range map[string]func(*Request, *interpreter){
		"requirements": func(r *Request, _ *interpreter) { *r = f.request("requirements.txt", "b") },
		"arguments":    func(r *Request, _ *interpreter) { r.Args = map[string]string{"A": "1"} },
		"secrets":      func(r *Request, _ *interpreter) { r.Secrets = map[string]string{"pip.conf": ""} },
		"namespace":    func(r *Request, _ *interpreter) { r.Namespace = "other" },
		"force":        func(r *Request, _ *interpreter) { r.ForcedBy = "request" },
		"interpreter":  func(_ *Request, py *interpreter) { py.Version += "1" },
	} {
		other, otherPy := r, py
		if change(&other, &otherPy); other.host(otherPy).Venv == first.Venv {
			t.Errorf("a change of %s reuses the environment", what)
		}
	}

	// As a builder that was killed leaves it.
	stale := filepath.Join(f.dataDir, first.Venv, "half-written")
	f.check(errors.Join(os.Rename(filepath.Join(f.dataDir, first.Venv, completeName), stale), os.RemoveAll(filepath.Join(f.dataDir, first.Root, "app"))))
	if Present(f.dataDir, first) || !Present(f.dataDir, f.ensure(r)) || exists(stale) {
		t.Error("the remains of a build were taken for an environment")
	}
}

func TestAForcedEnvironmentOutlastsTheForce(t *testing.T) {
	f := newFixture(t)
	f.script("uv", `test "$TOKEN" != wrong`)
	forcedBy := func(request, token string) Request {
		r := f.request("requirements.txt", "a")
		r.ForcedBy, r.Secrets = request, map[string]string{"TOKEN": token}
		return r
	}
	stale, first, second := f.ensure(forcedBy("", "old")), f.ensure(forcedBy("1", "old")), f.ensure(forcedBy("2", "old"))
	f.wantFailure(forcedBy("3", "wrong"), fault.KindPermanent, fault.BuildFailed, "")
	if again := f.ensure(forcedBy("1", "old")); again.Venv != first.Venv || !Present(f.dataDir, stale) {
		t.Error("an earlier revision lost its environment")
	}
	if r := forcedBy("", "new"); !Cached(r) || f.ensure(r).Venv != second.Venv || second.Venv == stale.Venv {
		t.Error("without force, it is not in the newest environment")
	}
}

func TestWhatTheInstallerIsGiven(t *testing.T) {
	f := newFixture(t)
	f.script("uv", `env | grep -E '^(SLIPWAY|AWS|UV_DEFAULT|UV_PYTHON=|ARG|TOKEN|https_proxy)' | sort; exit 3`)
	for name, value := range map[string]string{"SLIPWAY_TOKEN": "x", "AWS_SECRET_ACCESS_KEY": "x", "UV_PYTHON": "x", "https_proxy": "http://me:pw@127.0.0.1:1"} {
		t.Setenv(name, value)
	}
	r := f.request("requirements.txt", "a")
	r.Args, r.Secrets = map[string]string{"ARG": "1", "PIP_INDEX_URL": f.index.URL + "ours?sig=x"}, map[string]string{"TOKEN": "hunter22"}
	want := "installing requirements.txt failed (exit status 3). Its last lines:\n  ARG=1\n  TOKEN=***\n  UV_DEFAULT_INDEX=" + f.index.URL +
		"ours\n  https_proxy=http://***@127.0.0.1:1"
	if got := f.wantFailure(r, fault.KindPermanent, fault.BuildFailed, ""); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUVIsNotUsedWithSettingsThatItWouldMiss(t *testing.T) {
	home := t.TempDir()
	if err := errors.Join(os.Mkdir(home+"/.pip", 0o755), os.WriteFile(home+"/.pip/pip.conf", nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	for _, env := range []environment{{"HOME": home}, {"PIP_CONFIG_FILE": "/mine"}, {"PIP_CONFIG_FILE": os.DevNull, "PIP_NO_INDEX": "1"}} {
		if _, ok := env.forUV(); ok {
			t.Errorf("uv would run with %v", env)
		}
	}
}

func TestCancellingEndsTheInstallersChildren(t *testing.T) {
	f := newFixture(t)
	f.script("uv", "trap '' TERM; sleep 600 & echo child $!; wait")
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	r, child := f.request("requirements.txt", "a"), ""
	r.Log = func(line string) {
		if pid, ok := strings.CutPrefix(line, "child "); ok {
			child = pid
			cancel()
		}
	}
	if _, err := Ensure(ctx, r); !errors.Is(err, context.Canceled) || Cached(r) {
		t.Fatalf("got %v", err)
	}
	testkit.Eventually(t, "the child to end", func() error {
		if state, _ := exec.Command("/bin/ps", "-o", "stat=", "-p", child).Output(); len(state) > 0 && state[0] != 'Z' {
			return errors.New("it runs")
		}
		return nil
	})
}

func TestFindingAnInterpreter(t *testing.T) {
	f := newFixture(t)
	version := pythontest.FindHost(t).Version
	f.script("python"+version, "exit 127") // a version manager's shim
	r := f.request(".python-version", version+".99")
	f.wantOutput(f.ensure(r), "True", "python", "-c", "import sys; print(sys.prefix != sys.base_prefix)")

	r.Project.Version = "3.99"
	f.wantFailure(r, fault.KindPermanent, fault.EngineUnavailable, "needs Python 3.99, and the builder's PATH has only "+version)

	managed := filepath.Join(f.bin, "managed")
	f.script("download", `echo '{"Path": "`+managed+`", "Version": "3.99.0"}'`)
	f.script("uv", `case "$2" in install) cp `+f.bin+`/download `+managed+`;; find) ls `+managed+`;; esac`)
	if py, err := r.interpreter(f.Context()); err != nil || py.Path != managed {
		t.Errorf("through uv, it found %+v: %v", py, err)
	}
}

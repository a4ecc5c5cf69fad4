package local

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/python/pythontest"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/venv"
)

// host is code in a real environment, whose console script "serve" is the test's server.
func (f *fixture) host(workDir, note string) *revision.Image {
	pythontest.FindHost(f)
	code := snapshot.Tree{}.With("note.txt", []byte(note))
	h := must(venv.Ensure(f.Context(), venv.Request{DataDir: f.cfg.DataDir, Namespace: f.ref.Namespace, Context: code, WorkDir: workDir}))
	if script := filepath.Join(f.cfg.DataDir, h.Venv, "bin", "serve"); os.Symlink(must(os.Executable()), script) != nil {
		must(os.Stat(script))
	}
	h.Command, h.Env = []string{"serve", workDir}, []string{"ROLE=server", "OWN_HOME=" + filepath.Dir(workDir) + "/"}
	return &revision.Image{Host: &h}
}

func TestCodeInAVirtualEnvironment(t *testing.T) {
	f := newFixture(t)
	const home = "/home/bentoml/bento"
	f.image = f.host(home, "one")
	first := f.revision(1, "a", 1, "FILE="+home+"/note.txt", "OTHER=/app", "PATH=/usr/bin")
	first.Document.Spec.Models[0].MountPath = home + "/models/iris/v1"
	got := f.ask(f.deploy(first, nil))

	environment := filepath.Join(f.cfg.DataDir, f.image.Host.Venv)
	for name, want := range map[string]string{
		"PATH": environment + "/bin:/usr/bin", "VIRTUAL_ENV": environment, "PYTHONUNBUFFERED": "1", "OTHER": "/app",
		"FILE": got.Args[0] + "/note.txt", "OWN_HOME": filepath.Dir(got.Args[0]) + "/",
	} {
		if got.Env[name] != want {
			t.Errorf("%s is %q, want %q", name, got.Env[name], want)
		}
	}
	if weights, err := os.ReadFile(got.Args[0] + "/models/iris/v1/weights.txt"); string(weights) != "a" || got.Note != "one" {
		t.Errorf("the weights are %q (%v), and the answer is %+v", weights, err, got)
	}

	f.image = f.host(home, "two")
	second := f.revision(2, "a", 1)
	second.Document.Spec = first.Document.Spec
	if got := f.ask(f.deploy(second, first)); got.Note != "two" {
		t.Errorf("after a code edit, the answer is %+v", got)
	}

	// As an image would name it.
	second.Document.Spec.Command = []string{"/usr/bin/python3"}
	w := must(f.workload(f.Context(), second))
	if c := must(w.command(w.image.Root, 1)); c.Path != environment+"/bin/python3" {
		t.Errorf("it would run %s", c.Path)
	}

	must(0, os.RemoveAll(environment))
	if err := f.Prepare(f.Context(), second); err == nil || fault.Of(err).Reason != fault.SourceNotFound || !strings.Contains(err.Error(), "apply the document") {
		t.Errorf("without the environment: %v", err)
	}
}

func TestBakedWeightsAreNotUnpacked(t *testing.T) {
	f := newFixture(t)
	repository, _, _ := strings.Cut(f.image.Ref, "@")
	f.image = &revision.Image{Ref: repository + "@sha256:" + strings.Repeat("0", 64), Code: f.image.Ref}
	if got := f.ask(f.deploy(f.revision(1, "a", 1), nil)); got.Weights != "a" {
		t.Errorf("answer = %+v", got)
	}
}

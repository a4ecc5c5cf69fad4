package venv

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/internal/python"
)

// install fills an empty directory with an environment.
func (r Request) install(ctx context.Context, dir string, lock *os.File, py interpreter) error {
	scratch := filepath.Join(dir, "scratch")
	defer os.RemoveAll(scratch)
	// An editable package stays where it was installed from.
	files := filepath.Join(scratch, "files")
	if r.Project.Editable {
		files = filepath.Join(dir, "files")
	}
	if err := errors.Join(os.Mkdir(scratch, 0o700), os.Mkdir(files, 0o755)); err != nil {
		return err
	}
	if err := r.Project.Files.Write(ctx, files); err != nil {
		return err
	}
	env, err := r.environment(scratch)
	if err != nil {
		return err
	}
	venv := filepath.Join(dir, venvName)
	secrets := map[string][]byte{}
	for id, value := range r.Secrets {
		secrets[id] = []byte(value)
	}
	s := step{env: env, dir: files, log: r.Log, lock: lock, mask: steps.NewMask(secrets)}
	create := []string{py.Path, "-I", "-m", "venv", "--without-pip", venv}
	var install []string

	uvEnv, uvWillDo := env.forUV()
	pip := []string{"install", "--no-input", "--progress-bar=off", "--log=" + filepath.Join(scratch, "pip.log")}
	switch uv := env.uv(); {
	case r.Project.Requirements == "":
	case uv != "" && uvWillDo && !r.Project.NeedsPip:
		s.env, install = uvEnv, []string{uv, "pip", "install", "--no-progress", "--color=never", "--python=" + pythonIn(venv)}
	case py.HasPip:
		// Giving each environment a pip of its own would take seconds.
		install = append([]string{py.Path, "-I", "-u", "-m", "pip", "--python=" + pythonIn(venv)}, pip...)
	default:
		create = []string{py.Path, "-I", "-m", "venv", venv}
		install = append([]string{pythonIn(venv), "-I", "-u", "-m", "pip"}, pip...)
	}

	r.logf("making a virtual environment with Python %s (%s)", py.Version, py.Path)
	s.what = "making a virtual environment"
	if err := s.run(ctx, create...); err != nil || install == nil {
		return err
	}
	s.what, s.details = "installing "+r.Project.Requirements, filepath.Join(scratch, "pip.log")
	r.logf("%s", s.what)
	return s.run(ctx, append(install, "--requirement="+r.Project.Requirements)...)
}

// environment gives the installer the arguments and secrets as an image's build would. Files go in dir.
func (r Request) environment(dir string) (environment, error) {
	env := hostEnvironment()
	maps.Copy(env, r.Args)
	for id, value := range r.Secrets {
		if python.SecretIsVariable(id) {
			env[id] = value
		} else if variable := map[string]string{python.SecretPipConf: "PIP_CONFIG_FILE", python.SecretNetrc: "NETRC"}[id]; variable != "" {
			env[variable] = filepath.Join(dir, id)
			if err := os.WriteFile(env[variable], []byte(value), 0o600); err != nil {
				return nil, err
			}
		}
	}
	maps.DeleteFunc(env, func(name, _ string) bool { return elsewhere.MatchString(name) })
	env["PIP_DISABLE_PIP_VERSION_CHECK"], env["PIP_USER"] = "1", "0"
	return env, nil
}

func pythonIn(venv string) string { return filepath.Join(venv, "bin", "python") }

func (r Request) logf(format string, args ...any) {
	if r.Log != nil {
		r.Log(fmt.Sprintf(format, args...))
	}
}

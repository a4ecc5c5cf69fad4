package venv

import (
	"cmp"
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
)

// probeTimeout bounds a program that is only asked about itself.
const probeTimeout = time.Minute

// interpreter is a Python 3 of this host.
type interpreter struct {
	// Path has no links in it and lies in no virtual environment, so it outlives them.
	Path, Version string
	// HasPip means that it has a pip which can install into another environment.
	HasPip bool
}

const describe = `
import json, os, sys
try:
    import pip
    has_pip = tuple(int(n) for n in pip.__version__.split(".")[:2]) >= (22, 3)
except Exception:
    has_pip = False
print(json.dumps({
    "Path": os.path.realpath(getattr(sys, "_base_executable", None) or sys.executable),
    "Version": "%d.%d.%d" % sys.version_info[:3],
    "HasPip": has_pip and sys.prefix == sys.base_prefix,
}))`

// series drops the patch level, which seldom matters and which a host seldom has.
func series(version string) string {
	parts := strings.Split(cmp.Or(version, "3"), ".")
	return strings.Join(parts[:min(len(parts), 2)], ".")
}

// onPath lists every program of a name on PATH.
func (e environment) onPath(name string) (files []string) {
	for _, dir := range filepath.SplitList(e["PATH"]) {
		if file, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			files = append(files, file)
		}
	}
	return files
}

func (e environment) uv() string {
	if files := e.onPath("uv"); len(files) > 0 {
		return files[0]
	}
	return ""
}

// ask returns what a program prints, or "" if it fails.
func (e environment) ask(ctx context.Context, program string, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = e.list(), "/", time.Second
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}

// probe runs a candidate, since a name on PATH may be a version manager's shim with nothing behind it.
func (e environment) probe(ctx context.Context, file string) (found interpreter, ok bool) {
	out := e.ask(ctx, file, "-I", "-c", describe)
	lastLine := out[strings.LastIndexByte(out, '\n')+1:]
	return found, json.Unmarshal([]byte(lastLine), &found) == nil
}

// findInterpreter downloads nothing. If there is none, it lists the versions that it met.
func (e environment) findInterpreter(ctx context.Context, version string) (found interpreter, others []string) {
	want := series(version)
	matches := func(file string) bool {
		candidate, ok := e.probe(ctx, file)
		if ok && strings.HasPrefix(candidate.Version, want+".") {
			found = candidate
		} else if ok && !slices.Contains(others, candidate.Version) {
			others = append(others, candidate.Version)
		}
		return found.Path != ""
	}
	for _, name := range slices.Compact([]string{"python" + want, "python3", "python"}) {
		if slices.ContainsFunc(e.onPath(name), matches) {
			return found, nil
		}
	}
	if uv := e.uv(); uv != "" {
		if file := e.ask(ctx, uv, "python", "find", "--no-project", "--no-python-downloads", want); file != "" && matches(file) {
			return found, nil
		}
	}
	return interpreter{}, others
}

// interpreter has uv fetch one if this host has none.
func (r Request) interpreter(ctx context.Context) (interpreter, error) {
	env, version := hostEnvironment(), r.Project.Version
	found, others := env.findInterpreter(ctx, version)
	if found.Path == "" && env.uv() != "" && ctx.Err() == nil {
		r.logf("this host has no Python %s; asking uv for it", series(version))
		env["UV_PYTHON_INSTALL_BIN"] = "0" // The user's PATH is not ours to change.
		step := step{what: "getting Python " + cmp.Or(version, "3") + " through uv", env: env, dir: "/", log: r.Log}
		if err := step.run(ctx, env.uv(), "python", "install", cmp.Or(version, "3")); err != nil {
			return interpreter{}, err
		}
		found, others = env.findInterpreter(ctx, version)
	}
	if found.Path != "" || ctx.Err() != nil {
		return found, ctx.Err()
	}
	has := "none"
	if len(others) > 0 {
		has = "only " + strings.Join(others, ", ")
	}
	return interpreter{}, fault.Permanent(fault.EngineUnavailable,
		"the code needs Python %s, and the builder's PATH has %s; install it or uv, or change spec.build.python.version", series(version), has)
}

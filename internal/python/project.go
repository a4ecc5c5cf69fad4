// Package python reads what Python code needs installed, and says how to install it.
package python

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/textfile"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const versionFile = ".python-version"

// Project is what a context needs installed.
type Project struct {
	// Version is such as "3.12" or "3.12.4". It is empty if none is asked.
	Version string
	// Files holds only what installing needs, and its ContentDigest changes with nothing else.
	// It has files that the context lacks, so save it before an engine reads it.
	Files snapshot.Tree
	// Requirements is the path in Files to install from, at the root of Files. It is empty if there is nothing to install.
	Requirements string
	// Editable means that a package is run from where it was installed, so Files must stay there.
	Editable bool
	// NeedsPip means that the requirements use options which uv does not follow.
	NeedsPip       bool
	SystemPackages []string
}

// NeedsInstall reports whether the base image lacks anything.
func (p Project) NeedsInstall() bool { return p.Requirements != "" || len(p.SystemPackages) > 0 }

// Read finds the project in a context.
func Read(ctx context.Context, tree snapshot.Tree, asked spec.Python) (Project, error) {
	r := newReader(tree)
	name, err := r.readEntry(ctx, asked.Requirements)
	if err != nil {
		return Project{}, err
	}
	p := Project{Version: asked.Version, SystemPackages: slices.Compact(slices.Sorted(slices.Values(asked.SystemPackages)))}
	if r.installs {
		p.Files, p.Requirements, p.Editable, p.NeedsPip = r.files(), name, r.editable, r.needsPip
	}
	if p.Version == "" {
		p.Version, err = readVersion(ctx, tree)
	}
	return p, err
}

// readEntry reads the file that was asked for, or the default, and returns what to hand pip.
func (r *reader) readEntry(ctx context.Context, name string) (string, error) {
	asked := name != ""
	for _, usual := range []string{"requirements.txt", "pyproject.toml"} {
		if name == "" && r.isFile(usual) {
			name = usual
		}
	}
	if name == "" {
		return "", nil
	}
	name = path.Clean(name)
	switch base := path.Base(name); {
	case slices.Contains([]string{"Pipfile", "Pipfile.lock", "poetry.lock", "uv.lock", "pdm.lock", "environment.yml", "environment.yaml", "setup.py", "setup.cfg"}, base),
		strings.HasPrefix(base, "pylock."):
		return "", invalid("%s is neither a requirements file nor a pyproject.toml; export it to requirements.txt, or use a Dockerfile", name)
	case path.Ext(name) == ".toml":
		return r.readPyproject(ctx, name, asked)
	}
	return name, r.readRequirements(ctx, name)
}

// version takes what pyenv and uv write: 3.12, 3.12.4, cpython@3.12, cpython-3.12.4-linux-x86_64-gnu, 3.12.4/envs/NAME.
var version = regexp.MustCompile(`^(?:c?python[-@]?)?(3(?:\.\d+){0,2})(?:$|/envs/|-(?:linux|macos|windows)-)`)

func readVersion(ctx context.Context, tree snapshot.Tree) (string, error) {
	if _, ok := tree.Find(versionFile); !ok {
		return "", nil
	}
	text, err := readText(ctx, tree, versionFile)
	if err != nil {
		return "", err
	}
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if len(words) == 0 || strings.HasPrefix(words[0], "#") {
			continue
		}
		if match := version.FindStringSubmatch(words[0]); match != nil {
			return match[1], nil
		}
		if words[0] == "system" {
			break
		}
		return "", invalid(`%s:%d: %.40q is not a version of CPython 3, such as 3.12; correct it, or set spec.build.python.version`, versionFile, i+1, words[0])
	}
	return "", nil
}

func readText(ctx context.Context, tree snapshot.Tree, name string) (string, error) {
	data, err := tree.ReadFile(ctx, name)
	if err != nil {
		return "", err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return "", invalid("%s: %w", name, err)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
}

func invalid(format string, args ...any) error {
	return fault.Permanent(fault.InvalidBuild, format, args...)
}

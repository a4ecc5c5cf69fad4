package bento

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"strings"

	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	pythonDir = "env/python"
	// hostRequirements has in one file what the Bento's install script gathers from several.
	hostRequirements = pythonDir + "/requirements.host.txt"
)

var (
	minorVersion = regexp.MustCompile(`^\d+\.\d+`)
	// release is a version of BentoML that an index can have, unlike that of a checkout.
	release = regexp.MustCompile(`^\d+(\.\d+)*((a|b|rc)\d+)?$`)
	// namesBentoML matches a requirement for it: by name, as a wheel or as a checkout.
	namesBentoML = regexp.MustCompile(`(?im)^\s*(bentoml\s*($|[\[=<>~!@;#])|[^#\s]*/bentoml-\d[^/\s]*\.(whl|tar\.gz)|[^#\n]*#egg=bentoml($|[\s&\[]))`)
	besideScript = regexp.MustCompile(`(?m)^(\./)?wheels/`)
)

// OnHost says how the code that [Read] returned runs with no image. Paths are those that the image would have.
func OnHost(ctx context.Context, code snapshot.Tree) (p spec.Python, command, env []string, err error) {
	m, err := readManifest(ctx, code)
	if err != nil {
		return p, nil, nil, err
	}
	recorded, err := readOptional(ctx, code, pythonDir+"/version.txt")
	if err != nil {
		return p, nil, nil, err
	}
	p.Version = minorVersion.FindString(cmp.Or(m.Image.PythonVersion, m.Docker.PythonVersion, recorded))
	if p.Requirements = hostRequirements; !has(code, hostRequirements) {
		p.Requirements = requirementsOf(code)
	}
	env = []string{"BENTO_PATH=" + Home, "BENTOML_HOME=" + path.Dir(Home), "BENTOML_HF_CACHE_DIR=" + path.Join(Home, hubDir)}
	for _, e := range m.Envs {
		// One with no value is for the deployment to set.
		if e.Stage != "build" && e.Name != "" && e.Value != "" {
			env = append(env, e.Name+"="+e.Value)
		}
	}
	return p, []string{"bentoml", "serve", Home, "--host", "127.0.0.1", "--port", "$(PORT)"}, env, nil
}

func has(tree snapshot.Tree, name string) bool {
	_, ok := tree.Find(name)
	return ok
}

func requirementsOf(code snapshot.Tree) string {
	if locked := pythonDir + "/requirements.lock.txt"; has(code, locked) {
		return locked
	}
	return pythonDir + "/requirements.txt"
}

// withHostRequirements adds that file if the Bento's own does not say all: its wheels, and BentoML itself.
func withHostRequirements(ctx context.Context, code snapshot.Tree, m manifest) (snapshot.Tree, error) {
	own, err := readOptional(ctx, code, requirementsOf(code))
	if err != nil {
		return code, err
	}
	// The script runs in its own directory, and Slipway at the top.
	text := besideScript.ReplaceAllString(own, "./"+pythonDir+"/wheels/")
	for _, f := range code.Sub(pythonDir + "/wheels").Listing.Files {
		if wheel := "./" + pythonDir + "/wheels/" + f.Path; path.Ext(wheel) == ".whl" && !strings.Contains(text, wheel) {
			text += "\n" + wheel + "\n"
		}
	}
	if !namesBentoML.MatchString(text) {
		text += "\nbentoml"
		if release.MatchString(m.BentoMLVersion) {
			text += "==" + m.BentoMLVersion
		}
		text += "\n"
	}
	if text == own {
		return code, nil
	}
	return code.With(hostRequirements, []byte(text)), nil
}

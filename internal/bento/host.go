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
	// BentoML does not read $PORT itself. In an image, the Bento's entrypoint passes it on.
	return p, []string{"sh", "-c", `exec bentoml serve --port "$PORT" "$@"`, "bentoml", "--host", "127.0.0.1", Home}, env, nil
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
	var more string
	for _, f := range code.Sub(pythonDir + "/wheels").Listing.Files {
		if path.Ext(f.Path) == ".whl" && !strings.Contains(own, "wheels/"+f.Path) {
			more += "./" + pythonDir + "/wheels/" + f.Path + "\n"
		}
	}
	switch {
	case namesBentoML.MatchString(own + "\n" + more):
	case release.MatchString(m.BentoMLVersion):
		more += "bentoml==" + m.BentoMLVersion + "\n"
	default:
		more += "bentoml\n"
	}
	if more == "" {
		return code, nil
	}
	if own != "" {
		more = "-r " + path.Base(requirementsOf(code)) + "\n" + more
	}
	return code.With(hostRequirements, []byte(more)), nil
}

package protocol

import (
	"path"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/pkg/spec"
)

// RepositoryVariable tells a server where the models are.
const RepositoryVariable = "MODEL_REPOSITORY"

// Setup is what a target adds to a host's replica.
type Setup struct {
	// Args follow the server's own.
	Args []string
	// Env has RepositoryVariable, and whatever else the server needs that the document does not set.
	Env map[string]string
	// AgentArgs follow those of the document's sidecar named "agent".
	AgentArgs []string
	// SystemPortVariable is set if the server takes loads on a second port. It holds SystemPort, unless the target chooses another.
	SystemPortVariable string
	SystemPort         int
}

// SetupOf takes a spec with its defaults, the agent's directory, and the one that holds [ConfigFiles].
func SetupOf(s spec.ServiceSpec, dir, configDir string) Setup {
	if s.MultiModel == nil || adapters[s.MultiModel.Protocol].setup == nil {
		return Setup{}
	}
	setup := adapters[s.MultiModel.Protocol].setup(host{s, slices.Concat(s.Command, s.Args), Repository(dir), configDir})
	if setup.Env == nil {
		setup.Env = map[string]string{}
	}
	for _, own := range s.Env {
		delete(setup.Env, own.Name)
	}
	setup.Env[RepositoryVariable] = Repository(dir)
	return setup
}

// host is what an adapter sets up.
type host struct {
	spec                  spec.ServiceSpec
	line                  commandLine
	repository, configDir string
}

// commandLine is a container's command and arguments, as far as the document gives them.
type commandLine []string

func (c commandLine) runs(program string) bool {
	return slices.ContainsFunc(c, func(word string) bool { return path.Base(word) == program })
}

// gives reports whether the flag is there, with any value or negated.
func (c commandLine) gives(flag string) bool {
	return slices.ContainsFunc(c, func(word string) bool {
		name, _, _ := strings.Cut(strings.ReplaceAll(word, "_", "-"), "=")
		return strings.HasPrefix(name, "-") && strings.TrimPrefix(strings.TrimLeft(name, "-"), "no-") == strings.TrimLeft(flag, "-")
	})
}

// lacking returns those of the flags, each --NAME or --NAME=VALUE, that are not given.
func (c commandLine) lacking(flags ...string) (lacking []string) {
	for _, flag := range flags {
		if name, _, _ := strings.Cut(flag, "="); !c.gives(name) {
			lacking = append(lacking, flag)
		}
	}
	return lacking
}

// extensible reports whether one more argument would reach the server. With none
// before it, it would replace the image's CMD, and after a shell's script it is lost.
func (c commandLine) extensible() bool {
	script := slices.ContainsFunc(c, func(word string) bool { return slices.Contains([]string{"-c", "-ec", "-lc"}, word) })
	return len(c) > 0 && (!script || !c.runs("sh") && !c.runs("bash"))
}

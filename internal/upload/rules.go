package upload

import (
	"cmp"
	"strings"

	"github.com/slipway-ml/slipway/pkg/spec"
)

// Rules say how a directory becomes a build context.
type Rules struct {
	// Whole is for a Bento, to which no ignore rule applies.
	Whole bool
	// Keep has the paths in the context that ignore rules spare. The first NAME.dockerignore among them replaces .dockerignore.
	Keep []string
	// LeaveOut has paths on this machine.
	LeaveOut []string
	// Unusable has, by their paths in the context, what fails the scan unless it is ignored.
	Unusable map[string]error
	// Confined is for files that are not this user's: no link is followed out of the directory.
	Confined bool
}

// RulesOf returns the rules that spare what a build reads.
func RulesOf(b *spec.Build) Rules {
	switch {
	case b.Bento != "":
		return Rules{Whole: true}
	case b.Dockerfile != "":
		return Rules{Keep: []string{b.Dockerfile}}
	case b.Python != nil:
		return Rules{Keep: []string{cmp.Or(b.Python.Requirements, "requirements.txt"), cmp.Or(b.Python.Requirements, "pyproject.toml"), ".python-version"}}
	}
	return Rules{}
}

// part is equal for files that may share a blob. Each model of a Bento becomes an
// upload of its own, whose listing must not change with the code, nor the code's with it.
func (r Rules) part(file string) string {
	top, _, _ := strings.Cut(file, "/")
	depth := map[string]int{"models": 3, "hf-models": 2}[top]
	if !r.Whole || depth == 0 {
		return ""
	}
	names := strings.Split(file, "/")
	return strings.Join(names[:min(depth, len(names))], "/")
}

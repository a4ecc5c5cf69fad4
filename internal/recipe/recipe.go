// Package recipe reads, from a build's context, how its image is to be made.
// The planner does so to pin the images that it names, and the builder to make it.
package recipe

import (
	"context"
	"fmt"

	"github.com/slipway-ml/slipway/internal/bento"
	"github.com/slipway-ml/slipway/internal/dockerfile"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/python"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Recipe has a Dockerfile, a Python project, or for a layered build neither.
type Recipe struct {
	Context    snapshot.Tree
	Dockerfile *dockerfile.File
	Python     *python.Project
	// Host lacks its directories. It says how the local target runs a Python project.
	Host revision.Host
}

// DockerfileOf is the path of a build's Dockerfile, or "".
func DockerfileOf(b spec.Build) string {
	if b.Bento != "" {
		return bento.Dockerfile
	}
	return b.Dockerfile
}

// Read needs only the platform, the arguments and OnHost of the pins.
func Read(ctx context.Context, b spec.Build, pins revision.Pins, tree snapshot.Tree) (r Recipe, err error) {
	if _, moved := pins.Build.Args["BENTO_PATH"]; moved && b.Bento != "" {
		return r, fault.Permanent(fault.InvalidBuild,
			"the build argument BENTO_PATH would move the Bento away from its models, which are mounted under %s; take it out of build.args", bento.Home)
	}
	r = Recipe{Context: tree, Host: revision.Host{WorkDir: revision.AppDir}}
	switch name := DockerfileOf(b); {
	case b.Python != nil:
		err = r.readPython(ctx, *b.Python)
	case b.Bento != "" && pins.Build.OnHost:
		var project spec.Python
		r.Host.WorkDir = bento.Home
		if project, r.Host.Command, r.Host.Env, err = bento.OnHost(ctx, tree); err == nil {
			err = r.readPython(ctx, project)
		}
	case name != "":
		text, err := tree.ReadFile(ctx, name)
		if err != nil {
			return r, fmt.Errorf("the Dockerfile: %w", err)
		}
		r.Dockerfile, err = dockerfile.Parse(name, text, dockerfile.Options{Args: pins.Build.Args, Target: b.Target, Platform: pins.Platform})
		return r, err
	}
	return r, err
}

func (r *Recipe) readPython(ctx context.Context, p spec.Python) error {
	project, err := python.Read(ctx, r.Context, p)
	r.Python = &project
	return err
}

// RunsSteps reports whether making the image takes an engine that can run a Dockerfile.
func (r Recipe) RunsSteps() bool {
	return r.Dockerfile != nil || r.Python != nil && r.Python.NeedsInstall()
}

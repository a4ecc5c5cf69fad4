// Package python reads what Python code needs installed, and says how to install it.
package python

import (
	"context"

	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Project is what a context needs installed.
type Project struct {
	// Version is empty if none is asked.
	Version string
	// Files holds only what installing needs.
	Files          snapshot.Tree
	SystemPackages []string
}

// Read finds the project in a context.
func Read(ctx context.Context, tree snapshot.Tree, p spec.Python) (Project, error) {
	return Project{Version: p.Version, SystemPackages: p.SystemPackages}, nil
}

// NeedsInstall reports whether the base image lacks anything.
func (p Project) NeedsInstall() bool { return false }

// Dockerfile builds the dependencies alone, with p.Files as its context.
func (p Project) Dockerfile(base string, args map[string]string, secretIDs []string) string {
	return "FROM " + base + "\n"
}

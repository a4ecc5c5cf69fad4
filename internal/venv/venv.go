// Package venv prepares Python code to run on this host with no image.
package venv

import (
	"context"

	"github.com/slipway-ml/slipway/internal/python"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/snapshot"
)

// Request is code to prepare.
type Request struct {
	DataDir, Namespace string
	Context            snapshot.Tree
	// WorkDir is where an image would hold the context.
	WorkDir string
	Project python.Project
	Args    map[string]string
	Log     func(string)
}

// Ensure writes the context, and makes or reuses a virtual environment.
func Ensure(ctx context.Context, r Request) (revision.Host, error) { return revision.Host{}, nil }

// Cached reports whether [Ensure] has nothing to do.
func Cached(r Request) bool { return false }

// Package engine is the contract between the builder and what makes images.
package engine

import (
	"context"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Engine builds and pushes one image. Its errors are classified by package
// fault: a step that fails is permanent, and an engine that is lost is not.
type Engine interface {
	Build(ctx context.Context, b Build, out Output) (revision.Image, error)
}

// Build is an image to make. Every default has been applied, and every image is pinned.
type Build struct {
	// For is the revision that needs it.
	For *revision.Revision
	// Registry reads and writes with the credentials that the revision may use.
	Registry *registry.Client
	// Context is saved in the namespace's artifact repository.
	Context  snapshot.Tree
	Platform string
	// Repository takes the image.
	Repository  string
	Labels      map[string]string
	Compression spec.Compression

	// Base is what the layered engine puts the context on. Empty is scratch. Env is added to its variables.
	Base string
	Env  []string
	// Steps is for every other engine.
	Steps Steps
}

// Steps is a Dockerfile, and how to run it.
type Steps struct {
	// Dockerfile is the text, and Name is what to call it in messages.
	Dockerfile, Name string
	// Images lists all that it may pull.
	Images []string
	Target string
	Args   map[string]string
	// Secrets each have a key, and exist.
	Secrets []spec.BuildSecret
	// Tag is this build's alone, and the same in each attempt, so that one finds what another pushed.
	Tag string
	// Cache is the repository of the namespace's layer cache, or empty. Fresh reuses no cached step.
	Cache   string
	Fresh   bool
	Timeout time.Duration
	Job     spec.BuildJob
}

// Output takes what a build has to say, from any goroutine.
type Output struct {
	Log      func(line string)
	Progress func(done, total int64)
	// Stalled, which may be nil, is told why the build's pod is not starting, and nil once that has passed.
	Stalled func(*fault.Error)
}

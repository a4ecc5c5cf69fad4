package steps

import (
	"context"

	"github.com/slipway-ml/slipway/internal/engine"
	"github.com/slipway-ml/slipway/internal/registry"
)

// Run is a recipe together with what only the process that drives the engine has.
type Run struct {
	Recipe
	// Dir is where [Recipe.Write] put the files.
	Dir Dir
	// Shared means that the engine also builds for other namespaces.
	Shared bool
	// Secrets are the values, by id.
	Secrets map[string][]byte
	// Login is asked anew each time, since a password or a token may change.
	Login func(ctx context.Context, repo Repository) (registry.Login, error)
	Out   engine.Output
}

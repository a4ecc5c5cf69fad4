// Package layered is the engine that runs no step, and so needs no daemon: it puts a context on a base.
package layered

import (
	"context"

	"github.com/slipway-ml/slipway/internal/engine"
	"github.com/slipway-ml/slipway/internal/image"
	"github.com/slipway-ml/slipway/internal/revision"
)

// Engine builds in this process.
type Engine struct{}

var _ engine.Engine = Engine{}

// Build implements [engine.Engine].
func (Engine) Build(ctx context.Context, b engine.Build, out engine.Output) (revision.Image, error) {
	return image.Build(ctx, b.Registry, image.Layered{
		Namespace: b.For.Ref.Namespace, Repository: b.Repository, Base: b.Base, Platform: b.Platform,
		Context: b.Context, Env: b.Env, Labels: b.Labels, Compression: b.Compression, Progress: out.Progress, Log: out.Log,
	})
}

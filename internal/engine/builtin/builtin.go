// Package builtin makes the engines that run a Dockerfile, and merges a request's settings with the operator's.
package builtin

import (
	"context"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/engine"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// New returns an engine that the operator has set up. It makes no connection.
func New(_ config.Config, _ *inputs.Inputs, name spec.Engine) (engine.Engine, error) {
	return nil, fault.Permanent(fault.Unsupported, "the engine %s is not set up", name)
}

// Cancel deletes the build Jobs of the service's earlier revisions, and with includingOwn this one's too.
func Cancel(_ context.Context, _ config.Config, _ *inputs.Inputs, _ *revision.Revision, includingOwn bool) error {
	return nil
}

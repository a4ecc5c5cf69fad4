package inputs

import (
	"context"

	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/revision"
)

// RegistryFor returns a client with the logins that a revision may use.
func (in *Inputs) RegistryFor(context.Context, *revision.Revision) (*registry.Client, error) {
	return in.Registry, nil
}

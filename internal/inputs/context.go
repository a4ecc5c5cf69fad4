package inputs

import (
	"context"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/snapshot"
)

// Context returns the origin of a build context. The caller sets what the build decides: see [snapshot.Origin.For].
func (in *Inputs) Context(ctx context.Context, namespace, uri string, access revision.Access) (snapshot.Origin, error) {
	as, err := in.credentials(ctx, namespace, access)
	if err != nil {
		return snapshot.Origin{}, err
	}
	as.Field = "build.contextSecret"
	src, err := in.originAs(namespace, uri, as)
	return snapshot.Origin{
		Source: src, Transport: in.origins, Credentials: as,
		Limits: in.cfg.Limits, IdleTimeout: in.cfg.Sources.IdleTimeout, FileRoots: in.cfg.Sources.FileRoots,
	}, err
}

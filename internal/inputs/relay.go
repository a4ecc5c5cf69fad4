package inputs

import (
	"context"
	"errors"

	"github.com/slipway-ml/slipway/internal/fetchjob"
	"github.com/slipway-ml/slipway/internal/revision"
)

// Relay has a Job copy pinned files to where this process can read them.
func (in *Inputs) Relay(ctx context.Context, rev *revision.Revision, name, uri string, access revision.Access, from revision.Files, out fetchjob.Output) (ociURI string, err error) {
	return "", errors.ErrUnsupported
}

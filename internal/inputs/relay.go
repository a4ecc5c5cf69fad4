package inputs

import (
	"context"

	"github.com/slipway-ml/slipway/internal/fetchjob"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/weights"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Relay has a Job copy pinned files that only a pod can read into the namespace's registry, where this process can.
func (in *Inputs) Relay(ctx context.Context, rev *revision.Revision, name, uri string, access revision.Access, from revision.Files, out fetchjob.Output) (ociURI string, err error) {
	if in.Jobs == nil {
		return "", ErrNeedsJob
	}
	m := spec.Model{Name: name, URI: uri, Delivery: spec.DeliveryImage}
	from.URI = uri
	packed, err := in.Jobs.Pack(ctx, rev.WithAccess(name, access), m, revision.Model{From: from}, fetchjob.Packing{
		Client: in.Registry, Repository: in.Registry.WeightsRepository(rev.Ref.Namespace), Form: weights.FormOf(rev, m),
	}, out)
	if err != nil {
		return "", err
	}
	return "oci://" + packed.Image, nil
}

package housekeeping

import (
	"cmp"
	"context"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
)

// expireReuse forgets the images of expired revisions, and once a day what the platform's registry
// no longer has. Forgetting a record that was still good costs a build or a transfer, and nothing else.
func (p *pass) expireReuse(ctx context.Context, used usage) error {
	probe := &prober{pass: p, off: p.now.Sub(p.probed) < day}
	if !probe.off {
		p.probed = p.now
	}
	var image revision.Image
	err := sweep(ctx, p, "image records", state.Images,
		func(found state.Found[revision.Image]) bool {
			image = *found.Record
			if inUse, known := used.builds[found.Name]; known {
				return !inUse
			}
			return probe.gone(ctx, found.Name, state.Pushed{Image: image.Ref})
		},
		func(_ *state.Tx, found state.Found[revision.Image]) bool { return found.Record.Ref == image.Ref })
	if err != nil || probe.off {
		return cmp.Or(err, probe.err)
	}
	var pushed state.Pushed
	err = sweep(ctx, p, "layer records", state.Weights,
		func(found state.Found[state.Pushed]) bool {
			pushed = *found.Record
			return probe.gone(ctx, found.Name, pushed)
		},
		func(_ *state.Tx, found state.Found[state.Pushed]) bool { return *found.Record == pushed })
	return cmp.Or(err, probe.err)
}

// prober asks the registry until it meets an outage.
type prober struct {
	*pass
	off bool
	err error
}

// gone is true only on the registry's word.
func (p *prober) gone(ctx context.Context, name string, pushed state.Pushed) bool {
	if p.off || !p.registry.Owns(cmp.Or(pushed.Image, pushed.Repository)) {
		return false
	}
	var there bool
	digest, err := v1.NewHash(pushed.Digest)
	if pushed.Image != "" {
		namespace, _, _ := strings.Cut(name, "/")
		there, err = p.registry.Exists(ctx, namespace, pushed.Image)
	} else if err == nil {
		there, err = p.registry.HasBlob(ctx, pushed.Repository, digest, pushed.Repository)
	}
	if err != nil && fault.Of(err).Kind != fault.KindPermanent {
		p.off, p.err = true, err
	}
	return err == nil && !there
}

package inputs

import (
	"context"
	"io"
	"os"
	"slices"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Digest reads and checks a model's pinned files, and keeps none of them.
func (in *Inputs) Digest(ctx context.Context, rev *revision.Revision, m spec.Model, from revision.Files) (string, error) {
	access := rev.Access[m.Name]
	if access.Identity {
		return "", fault.Permanent(fault.Unsupported, "%w; give the model its digest, or the delivery volume, bake or image", ErrNeedsJob)
	}
	listing, err := in.Registry.Artifacts(rev.Ref.Namespace).Listing(ctx, from.Listing)
	if err != nil {
		return "", err
	}
	src, err := in.Origin(ctx, rev.Ref.Namespace, from.URI, access)
	if err != nil {
		return "", err
	}
	read := streamed
	req := Transfer(m, from.URI, listing)
	if req.Packed() {
		read = unpacked
	}
	result, err := read(ctx, transfer.Engine{Source: src, IdleTimeout: in.cfg.Sources.IdleTimeout, Limits: in.cfg.Limits}, req)
	return result.Digest, err
}

func streamed(ctx context.Context, engine transfer.Engine, req transfer.Request) (transfer.Result, error) {
	stream, err := engine.Stream(req)
	if err != nil {
		return transfer.Result{}, err
	}
	defer stream.Close()
	files := slices.Clone(req.Listing.Files)
	sums, err := stream.Read(ctx, req.Listing.Files, func(next transfer.Next) error {
		for range files {
			if err := next(io.Discard); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return transfer.Result{}, err
	}
	for i, sum := range sums {
		files[i].Checksum = "sha256:" + sum
	}
	return stream.Conclude(source.Listing{Files: files})
}

func unpacked(ctx context.Context, engine transfer.Engine, req transfer.Request) (transfer.Result, error) {
	dir, err := os.MkdirTemp("", "slipway-digest-")
	if err != nil {
		return transfer.Result{}, err
	}
	defer os.RemoveAll(dir)
	return engine.Fetch(ctx, req, dir, nil)
}

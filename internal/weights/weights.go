// Package weights turns a pinned model into an image. Its bytes go from the
// origin to the registry in one pass, and only those that the registry lacks.
package weights

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"sync/atomic"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/image"
	"github.com/slipway-ml/slipway/internal/image/layer"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/file"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/internal/transfer"
)

const layersAtOnce = 4

// Packer pushes models in one form to one repository.
type Packer struct {
	Client                *registry.Client
	Namespace, Repository string
	Form                  Form
	Memory                Memory
	// Artifacts keeps what is too long for Memory.
	Artifacts *registry.Artifacts
}

// Pack pushes the request's model, and writes a manifest only once every check has held.
// An archive, or the layers of an image, are unpacked in a temporary directory.
func (p Packer) Pack(ctx context.Context, engine transfer.Engine, req transfer.Request) (api.Fetched, error) {
	return p.Once(ctx, req, func() (api.Fetched, error) {
		if req.Packed() {
			return p.unpack(ctx, engine, req)
		}
		return p.stream(ctx, engine, req)
	})
}

// Once returns the image that the same pins gave before, if that is still there, and else what pack gives.
func (p Packer) Once(ctx context.Context, req transfer.Request, pack func() (api.Fetched, error)) (api.Fetched, error) {
	if err := p.check(req); err != nil {
		return api.Fetched{}, err
	}
	model, ok := req.Key()
	if !ok {
		return pack()
	}
	imageKey := p.Form.imageKey(p.Repository + " " + model)
	before, err := p.Memory.Image(ctx, imageKey)
	if err != nil {
		return api.Fetched{}, err
	}
	if before != nil && req.Accepts(before.Digest) {
		if there, err := p.Client.Exists(ctx, p.Namespace, before.Image); there || err != nil {
			before.FetchedBytes, before.Verified = 0, req.Verified()
			return *before, err
		}
	}
	packed, err := pack()
	if err != nil {
		return api.Fetched{}, err
	}
	return packed, p.Memory.PutImage(ctx, imageKey, packed)
}

func (p Packer) check(req transfer.Request) error {
	if err := transfer.Check(req); err != nil {
		return err
	}
	if err := layer.CheckNames([]source.File{{Path: p.Form.Dir}}, "choose another mountPath"); err != nil || req.Packed() {
		return err
	}
	return layer.CheckNames(req.Listing.Files, "exclude it, or use another delivery")
}

// PackStored pushes a model that a store has. Of engine it takes the settings, and not the source.
func (p Packer) PackStored(ctx context.Context, engine transfer.Engine, st *store.Store, digest string) (api.Fetched, error) {
	tree, _ := st.Tree(digest)
	listing, ok := st.Model(digest)
	if !ok {
		return api.Fetched{}, fault.Transient(fault.ChecksumMismatch, "the store's copy of %s changed before it was pushed", digest)
	}
	engine.Source = file.New([]string{tree}, 0)
	return p.Pack(ctx, engine, transfer.Request{URI: (&url.URL{Scheme: "file", Path: tree}).String(), Listing: listing})
}

func (p Packer) unpack(ctx context.Context, engine transfer.Engine, req transfer.Request) (api.Fetched, error) {
	dir, err := os.MkdirTemp("", "slipway-unpack-")
	if err != nil {
		return api.Fetched{}, fault.Transient(fault.NoSpace, "no room to unpack %s (%w): give the seeder a writable TMPDIR", source.Redact(req.URI), err)
	}
	defer os.RemoveAll(dir)
	st, err := store.Open(dir)
	if err != nil {
		return api.Fetched{}, err
	}
	unpacked, err := engine.Seed(ctx, st, req)
	if err != nil {
		return api.Fetched{}, err
	}
	packed, err := p.PackStored(ctx, engine, st, unpacked.Digest)
	packed.FetchedBytes, packed.Verified = unpacked.Fetched, unpacked.Verified
	return packed, err
}

// packing is the work on one request whose listing is the model itself.
type packing struct {
	Packer
	req    transfer.Request
	stream *transfer.Stream
	sent   atomic.Int64
}

func (p Packer) stream(ctx context.Context, engine transfer.Engine, req transfer.Request) (api.Fetched, error) {
	stream, err := engine.Stream(req)
	if err != nil {
		return api.Fetched{}, err
	}
	defer stream.Close()
	work := &packing{Packer: p, req: req, stream: stream}
	groups := cut(req.Listing.Files, p.Form.MaxLayers)
	layers := make([]layer.Layer, len(groups))
	hashed := make([][]source.File, len(groups))
	lanes, lanesCtx := errgroup.WithContext(ctx)
	lanes.SetLimit(layersAtOnce)
	// The small files go first, so that their many round trips overlap the large ones' bytes.
	for i, files := range slices.Backward(groups) {
		lanes.Go(func() (err error) {
			layers[i], hashed[i], err = work.ensure(lanesCtx, files)
			return err
		})
	}
	if err := lanes.Wait(); err != nil {
		return api.Fetched{}, err
	}
	result, err := stream.Conclude(source.Listing{Files: slices.Concat(hashed...)})
	if err != nil {
		p.Distrust(ctx, req)
		return api.Fetched{}, err
	}
	ref, err := image.PushWeights(ctx, p.Client, p.Repository, image.Weights{Platform: p.Form.Platform, Path: p.Form.Dir, Digest: result.Digest, Layers: layers})
	if err != nil {
		return api.Fetched{}, err
	}
	if engine.Log != nil {
		engine.Log(fmt.Sprintf("sent %d of %s", work.sent.Load(), english.Plural(len(layers), "layer", "")))
	}
	return api.Fetched{
		Image: ref, Digest: result.Digest, Files: result.Files, Bytes: result.Bytes, FetchedBytes: result.Fetched, Verified: result.Verified,
	}, nil
}

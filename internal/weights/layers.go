package weights

import (
	"archive/tar"
	"context"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/image/layer"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/transfer"
)

// inlineSums is the most SHA-256s that a layer's record holds itself.
const inlineSums = 64

// ensure has the repository hold the layer of some files, and returns them with their SHA-256s.
func (p *packing) ensure(ctx context.Context, files []source.File) (layer.Layer, []source.File, error) {
	key, findable := p.keyOf(p.req, files)
	if findable {
		l, hashed, err := p.recall(ctx, key, files)
		if hashed != nil || err != nil {
			return l, hashed, err
		}
		release, err := p.Memory.Claim(ctx, key)
		if err != nil {
			return layer.Layer{}, nil, err
		}
		defer release()
		if l, hashed, err = p.recall(ctx, key, files); hashed != nil || err != nil {
			return l, hashed, err
		}
	}
	l, sums, err := p.send(ctx, files)
	if err != nil {
		return l, nil, err
	}
	p.sent.Add(1)
	hashed := withSums(files, sums)
	record := api.Layer{
		Repository: p.Repository, MediaType: string(l.Blob.MediaType), Digest: l.Blob.Digest.String(),
		DiffID: l.DiffID.String(), Size: l.Blob.Size, Annotations: l.Blob.Annotations,
	}
	// The same bytes may come again from an origin that gives their SHA-256.
	byContent, _ := p.keyOf(transfer.Request{}, hashed)
	if findable && key != byContent {
		if err := p.rememberPins(ctx, key, record, hashed, sums); err != nil {
			return l, nil, err
		}
	}
	record.Key = byContent
	return l, hashed, p.Memory.PutLayer(ctx, record)
}

func (p *packing) send(ctx context.Context, files []source.File) (l layer.Layer, sums []string, err error) {
	sums, err = p.stream.Read(ctx, files, func(next transfer.Next) (err error) {
		entries := make([]layer.Entry, len(files))
		for i, f := range files {
			entries[i] = layer.Entry{Path: f.Path, Kind: tar.TypeReg, Mode: 0o444, Size: f.Size, Content: next}
		}
		entries = layer.Under(p.Form.Dir[1:], entries)
		l, err = layer.Write(entries, p.Form.Compression, func(write func(io.Writer) error) (v1.Hash, int64, error) {
			return p.Client.StreamBlob(ctx, p.Repository, write)
		})
		return err
	})
	return l, sums, err
}

// rememberPins records a layer under pins that do not give its files' SHA-256s.
func (p *packing) rememberPins(ctx context.Context, key string, record api.Layer, hashed []source.File, sums []string) (err error) {
	if record.Key = key; len(sums) <= inlineSums {
		record.Sums = sums
	} else if record.Listing, err = p.Artifacts.PutListing(ctx, source.Listing{Files: hashed}); err != nil {
		return err
	}
	return p.Memory.PutLayer(ctx, record)
}

// recall returns no files unless the layer is remembered, is still in the registry, and suits the request.
func (p *packing) recall(ctx context.Context, key string, files []source.File) (layer.Layer, []source.File, error) {
	record, err := p.Memory.Layer(ctx, key)
	if record == nil || err != nil {
		return layer.Layer{}, nil, err
	}
	sums, err := p.sumsOf(ctx, record, files)
	digest, badDigest := v1.NewHash(record.Digest)
	diffID, badDiffID := v1.NewHash(record.DiffID)
	if err != nil || badDigest != nil || badDiffID != nil || len(sums) != len(files) || !p.req.AcceptsFile(sums[0]) {
		return layer.Layer{}, nil, err
	}
	if there, err := p.Client.HasBlob(ctx, p.Repository, digest, record.Repository); !there {
		return layer.Layer{}, nil, err
	}
	p.stream.Skip(files)
	blob := v1.Descriptor{MediaType: types.MediaType(record.MediaType), Digest: digest, Size: record.Size, Annotations: record.Annotations}
	return layer.Layer{Blob: blob, DiffID: diffID}, withSums(files, sums), nil
}

// sumsOf returns fewer sums than there are files if some cannot be had.
func (p *packing) sumsOf(ctx context.Context, record *api.Layer, files []source.File) (sums []string, err error) {
	if record.Sums != nil {
		return record.Sums, nil
	}
	if record.Listing != "" {
		listing, err := p.Artifacts.Listing(ctx, record.Listing)
		if err != nil && fault.Of(err).Reason != fault.SourceNotFound {
			return nil, err
		}
		files = listing.Files
	}
	for _, f := range files {
		if sum, ok := f.SHA256(); ok {
			sums = append(sums, sum)
		}
	}
	return sums, nil
}

func withSums(files []source.File, sums []string) []source.File {
	hashed := make([]source.File, len(files))
	for i, f := range files {
		hashed[i] = source.File{Path: f.Path, Size: f.Size, Checksum: "sha256:" + sums[i]}
	}
	return hashed
}

func (p Packer) keyOf(req transfer.Request, files []source.File) (key string, findable bool) {
	pins, findable := req.KeyOf(files)
	return p.Form.layerKey(pins), findable
}

// groups are the files of each layer, if the listing tells.
func (p Packer) groups(req transfer.Request) [][]source.File {
	if req.Packed() {
		return nil
	}
	return cut(req.Listing.Files, p.Form.MaxLayers)
}

// Known returns what is remembered of the request's layers, for a process that cannot ask.
func (p Packer) Known(ctx context.Context, req transfer.Request) (known []api.Layer, err error) {
	for _, files := range p.groups(req) {
		key, _ := p.keyOf(req, files)
		record, err := p.Memory.Layer(ctx, key)
		if err != nil {
			return nil, err
		}
		if record != nil {
			known = append(known, *record)
		}
	}
	return known, nil
}

// Distrust is for a model that had the wrong digest. It has the next run fetch
// again what no checksum vouched for, and so may have been damaged on its way.
func (p Packer) Distrust(ctx context.Context, req transfer.Request) {
	for _, files := range slices.DeleteFunc(p.groups(req), req.Checks) {
		key, _ := p.keyOf(req, files)
		_ = p.Memory.Forget(ctx, key) // The failure at hand is the one to report.
	}
}

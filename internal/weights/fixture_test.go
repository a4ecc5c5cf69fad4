package weights

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/registry"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/registry/verify"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/pkg/spec"
)

type files map[string][]byte

// origin is a source in memory, which counts the bytes that are asked of it.
type origin struct {
	source.Source
	mu    sync.Mutex
	files files
	asked map[string]int64
	// before, if set, may fail a read.
	before func(context.Context, source.File) error
}

func (o *origin) Open(ctx context.Context, _ string, f source.File, offset, length int64) (io.ReadCloser, error) {
	if o.before != nil {
		if err := o.before(ctx, f); err != nil {
			return nil, err
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.asked[f.Path] += length
	return io.NopCloser(bytes.NewReader(o.files[f.Path][offset : offset+length])), nil
}

// fetched names the files that were read since the last call.
func (o *origin) fetched() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer clear(o.asked)
	return slices.Sorted(maps.Keys(o.asked))
}

// The ways to pin a file.
func byContent(f *source.File, data []byte) { f.Checksum = verify.Digest(data) }
func byVersion(f *source.File, data []byte) { f.Version = verify.Digest(data) }
func bySize(*source.File, []byte)           {}

func (content files) request(pin func(*source.File, []byte)) transfer.Request {
	req := transfer.Request{URI: "test://model"}
	for _, path := range slices.Sorted(maps.Keys(content)) {
		f := source.File{Path: path, Size: int64(len(content[path]))}
		pin(&f, content[path])
		req.Listing.Files = append(req.Listing.Files, f)
	}
	return req
}

func (content files) digest() string {
	digest, _ := content.request(byContent).Listing.ModelDigest()
	return digest
}

// yard is a real registry and a real etcd, with a packer for the namespace a.
type yard struct {
	Packer
	*origin
	t     *testing.T
	reg   *rt.Registry
	store *state.Store
}

func newYard(t *testing.T, content files) *yard {
	t.Parallel()
	y := &yard{t: t, reg: rt.Start(t), store: rt.Must(state.Open(testkit.Etcd(t))), origin: &origin{files: content, asked: map[string]int64{}}}
	t.Cleanup(y.store.Close)
	y.Packer = packerFor(y.reg.Client, "a", y.store.Layers("a"))
	return y
}

func packerFor(client *registry.Client, namespace string, memory Memory) Packer {
	return Packer{
		Client: client, Namespace: namespace, Repository: client.WeightsRepository(namespace), Memory: memory, Artifacts: client.Artifacts(namespace),
		Form: Form{Dir: ImageDir, Compression: spec.CompressionNone, MaxLayers: layerBudget},
	}
}

func (y *yard) try(req transfer.Request) (api.Fetched, error) {
	return y.Pack(y.t.Context(), transfer.Engine{Source: y.origin}, req)
}

func (y *yard) pack(req transfer.Request) api.Fetched {
	y.t.Helper()
	packed, err := y.try(req)
	if err != nil {
		y.t.Fatal(err)
	}
	return packed
}

// moved fails the test unless just these files were fetched, and so many layers sent, since the last call.
func (y *yard) moved(layers int, paths ...string) {
	y.t.Helper()
	if fetched, sent := y.fetched(), y.reg.Requests().Count("PATCH"); sent != layers || !slices.Equal(fetched, paths) {
		y.t.Errorf("fetched %q and sent %d layers, want %q and %d", fetched, sent, paths, layers)
	}
}

func (y *yard) forgetMoves() {
	y.fetched()
	y.reg.Requests()
}

// pull reads an image with another client.
func (y *yard) pull(ref string) v1.Image {
	return rt.Must(remote.Image(rt.Must(name.NewDigest(ref)), y.reg.Auth()))
}

func members(l v1.Layer) (lines []string) {
	body := rt.Must(l.Uncompressed())
	defer body.Close()
	for archive := tar.NewReader(body); ; {
		h, err := archive.Next()
		if err == io.EOF {
			return lines
		}
		lines = append(lines, fmt.Sprintf("%o %s", rt.Must(h, err).Mode, h.Name))
	}
}

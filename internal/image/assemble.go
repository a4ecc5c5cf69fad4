package image

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/image/layer"
	"github.com/slipway-ml/slipway/internal/registry"
)

// part is a layer of a draft, and where its bytes are.
type part struct {
	layer.Layer
	// from is an image that has it, from which a push may mount it.
	from string
	open func() (io.ReadCloser, error)
}

// draft is an image that is being put together.
type draft struct {
	config      *v1.ConfigFile
	parts       []part
	annotations map[string]string
	// docker means that it began as an image with Docker's media types.
	docker bool
}

// scratch is the empty image of a platform.
func scratch(platform v1.Platform) *draft {
	return &draft{config: &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Variant: platform.Variant,
		Config: v1.Config{Env: []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}},
	}}
}

// draftOf reads an image's manifest and config, and none of its layers.
func draftOf(ctx context.Context, client *registry.Client, namespace, pinnedRef string) (*draft, error) {
	img, err := client.Image(ctx, namespace, pinnedRef)
	if err != nil {
		return nil, err
	}
	manifest, err := img.Manifest()
	if err != nil {
		return nil, err
	}
	mediaType, err := img.MediaType()
	if err != nil {
		return nil, err
	}
	d := &draft{annotations: manifest.Annotations, docker: mediaType == types.DockerManifestSchema2}
	if d.config, err = img.ConfigFile(); err != nil {
		return nil, err
	}
	for i, desc := range manifest.Layers {
		blob, err := img.LayerByDigest(desc.Digest)
		if err != nil {
			return nil, err
		}
		d.parts = append(d.parts, part{Layer: layer.Layer{Blob: desc, DiffID: d.config.RootFS.DiffIDs[i]}, from: pinnedRef, open: blob.Compressed})
	}
	return d, nil
}

// insert puts layers below the last few, with the history that goes with them.
func (d *draft) insert(below int, createdBy string, parts ...part) {
	d.parts = slices.Insert(d.parts, len(d.parts)-below, parts...)
	entry := v1.History{Created: v1.Time{Time: layer.Epoch()}, CreatedBy: createdBy}
	d.config.History = slices.Insert(d.config.History, max(len(d.config.History)-below, 0), slices.Repeat([]v1.History{entry}, len(parts))...)
}

func (d *draft) label(labels map[string]string) {
	if d.config.Config.Labels == nil {
		d.config.Config.Labels = map[string]string{}
	}
	maps.Copy(d.config.Config.Labels, labels)
}

// dockerTypes maps the layer types that Docker's manifest can hold.
var dockerTypes = map[types.MediaType]types.MediaType{
	types.OCILayer:           types.DockerLayer,
	types.OCIRestrictedLayer: types.DockerForeignLayer,
}

func ociType(t types.MediaType) types.MediaType {
	for oci, docker := range dockerTypes {
		if t == docker {
			return oci
		}
	}
	if t == types.DockerUncompressedLayer {
		return types.OCIUncompressedLayer
	}
	return t
}

// manifest keeps to one family of media types, since some registries and runtimes refuse a
// mixture. Docker's has neither zstd, plain tar nor annotations, so those make an image OCI's.
func (d *draft) manifest() v1.Manifest {
	m := v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: v1.Descriptor{MediaType: types.OCIConfigJSON},
		Layers: []v1.Descriptor{}, Annotations: d.annotations,
	}
	docker := d.docker
	for _, p := range d.parts {
		p.Blob.MediaType = ociType(p.Blob.MediaType)
		m.Layers = append(m.Layers, p.Blob)
		docker = docker && dockerTypes[p.Blob.MediaType] != "" && len(p.Blob.Annotations) == 0
	}
	if docker {
		m.MediaType, m.Config.MediaType, m.Annotations = types.DockerManifestSchema2, types.DockerConfigJSON, nil
		for i, desc := range m.Layers {
			m.Layers[i].MediaType = dockerTypes[desc.MediaType]
		}
	}
	return m
}

func (d *draft) image() (v1.Image, error) {
	d.config.RootFS = v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{}}
	for _, p := range d.parts {
		d.config.RootFS.DiffIDs = append(d.config.RootFS.DiffIDs, p.DiffID)
	}
	config, err := json.Marshal(d.config)
	if err != nil {
		return nil, err
	}
	m := d.manifest()
	if m.Config.Digest, m.Config.Size, err = v1.SHA256(bytes.NewReader(config)); err != nil {
		return nil, err
	}
	return partial.CompressedToImage(finished{d, m, config})
}

// push sends only the layers that the repository neither has nor can mount. sent may be nil.
func (d *draft) push(ctx context.Context, client *registry.Client, repository string, sent func(v1.Hash, int)) (string, error) {
	img, err := d.image()
	if err != nil {
		return "", err
	}
	from := map[v1.Hash]string{}
	for _, p := range d.parts {
		from[p.Blob.Digest] = p.from
	}
	return client.Push(ctx, repository, img, registry.PushOptions{MountFrom: func(l v1.Hash) string { return from[l] }, Sent: sent})
}

// finished is a draft in the form that go-containerregistry takes.
type finished struct {
	draft    *draft
	manifest v1.Manifest
	config   []byte
}

func (f finished) MediaType() (types.MediaType, error) { return f.manifest.MediaType, nil }
func (f finished) RawManifest() ([]byte, error)        { return json.Marshal(f.manifest) }
func (f finished) RawConfigFile() ([]byte, error)      { return f.config, nil }

func (f finished) LayerByDigest(digest v1.Hash) (partial.CompressedLayer, error) {
	for i, desc := range f.manifest.Layers {
		if desc.Digest == digest {
			return blob{desc, f.draft.parts[i].open}, nil
		}
	}
	return nil, fmt.Errorf("the image has no layer %s", digest)
}

type blob struct {
	desc v1.Descriptor
	// open is nil for one that was streamed to the registry already.
	open func() (io.ReadCloser, error)
}

func (b blob) MediaType() (types.MediaType, error) { return b.desc.MediaType, nil }
func (b blob) Digest() (v1.Hash, error)            { return b.desc.Digest, nil }
func (b blob) Size() (int64, error)                { return b.desc.Size, nil }

func (b blob) Compressed() (io.ReadCloser, error) {
	if b.open == nil {
		return nil, fault.Transient(fault.RegistryUnavailable, "the registry lost the layer %s before its image was written", b.desc.Digest)
	}
	return b.open()
}

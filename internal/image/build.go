// Package image builds container images with no daemon, and unpacks them with no root.
package image

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/registry/verify"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/source"
)

const appDir = "/app"

// Layered describes a build that puts a context on a base.
type Layered struct {
	Namespace  string
	Repository string
	// Base is pinned; empty is scratch.
	Base string
	// Platform is that of a scratch image. Any other has its base's.
	Platform   string
	ContextURI string
	Context    source.Listing
	Source     source.Source
	// Progress counts the bytes read from the context, then those pushed; the
	// total grows as blobs turn out to be missing. It and Log may be nil.
	Progress func(done, total int64)
	Log      func(string)
}

// Build pushes an image that has the context in /app. The same inputs give the
// same digest, so repeating a build is safe.
func Build(ctx context.Context, client *registry.Client, in Layered) (revision.Image, error) {
	if err := in.check(client); err != nil {
		return revision.Image{}, err
	}
	base, err := in.base(ctx, client)
	if err != nil {
		return revision.Image{}, err
	}
	baseManifest, err := base.Manifest()
	if err != nil {
		return revision.Image{}, err
	}
	baseType, err := base.MediaType()
	if err != nil {
		return revision.Image{}, err
	}
	progress := &meter{report: in.Progress, total: in.Context.Bytes(), unsent: map[v1.Hash]int64{}}
	for _, desc := range baseManifest.Layers {
		progress.unsent[desc.Digest] = desc.Size
	}

	var layers []*layer
	if len(in.Context.Files) > 0 {
		spool, err := newSpool()
		if err != nil {
			return revision.Image{}, err
		}
		defer spool.Close()
		l, err := gzipLayer(in.entries(ctx, progress), layerType(baseType), spool)
		if err != nil {
			return revision.Image{}, classifyDisk(err, os.TempDir())
		}
		in.logf("layer %s: %d files, %s, %s compressed", l.digest, len(in.Context.Files),
			humanize.IBytes(uint64(in.Context.Bytes())), humanize.IBytes(uint64(l.size)))
		progress.unsent[l.digest] = l.size
		layers = append(layers, l)
	}

	img, err := assemble(base, layers, in.configure)
	if err != nil {
		return revision.Image{}, err
	}
	if baseType == types.OCIManifestSchema1 {
		// These replace the base's own, which describe the base's base.
		img = mutate.Annotations(img, in.labels()).(v1.Image)
	}
	ref, err := client.Push(ctx, in.Repository, img, registry.PushOptions{Base: in.Base, Sent: progress.sent})
	if err != nil {
		return revision.Image{}, err
	}
	in.logf("pushed %s", ref)
	return revision.Image{Ref: ref, BaseLayers: len(baseManifest.Layers)}, nil
}

func (in Layered) check(client *registry.Client) error {
	if err := client.Admit(in.Namespace, in.Repository); err != nil {
		return err
	}
	if in.Base == "" && len(in.Context.Files) == 0 {
		return fault.Permanent(fault.InvalidSource, "an empty context on scratch leaves nothing to run: add files, or name a base")
	}
	for _, file := range in.Context.Files {
		if strings.Contains("/"+file.Path, "/"+whiteoutPrefix) {
			return fault.Permanent(fault.InvalidSource, "%s cannot be in an image, where a name that starts with %s marks a deletion: rename or ignore it", file.Path, whiteoutPrefix)
		}
	}
	return in.Context.Sorted().Validate()
}

func (in Layered) base(ctx context.Context, client *registry.Client) (v1.Image, error) {
	if in.Base != "" {
		in.logf("base %s", in.Base)
		return client.Image(ctx, in.Namespace, in.Base)
	}
	platform, err := registry.ParsePlatform(in.Platform)
	if err != nil {
		return nil, err
	}
	in.logf("base scratch, for %s", platform.String())
	return scratch(platform)
}

// layerType keeps to the manifest's family: some registries and runtimes refuse a mixture.
func layerType(manifest types.MediaType) types.MediaType {
	if manifest == types.DockerManifestSchema2 {
		return types.DockerLayer
	}
	return types.OCILayer
}

func (in Layered) entries(ctx context.Context, progress *meter) []entry {
	entries := make([]entry, 0, len(in.Context.Files))
	for _, file := range in.Context.Sorted().Files {
		e := entry{path: appDir[1:] + "/" + file.Path, kind: tar.TypeSymlink, mode: 0o777, link: file.Link}
		if file.Link == "" {
			e.kind, e.mode, e.size = tar.TypeReg, 0o644, file.Size
			if file.Executable {
				e.mode = 0o755
			}
			e.open = func() (io.ReadCloser, error) { return in.open(ctx, file, progress) }
		}
		entries = append(entries, e)
	}
	return entries
}

func (in Layered) open(ctx context.Context, file source.File, progress *meter) (io.ReadCloser, error) {
	var body io.ReadCloser = http.NoBody
	err := ctx.Err()
	if err == nil && file.Size > 0 {
		body, err = in.Source.Open(ctx, in.ContextURI, file, 0, file.Size)
	}
	if err != nil {
		return nil, err
	}
	return &contextFile{body, verify.NewReader(body, file.Size, file.Checksum), file.Path, progress}, nil
}

type contextFile struct {
	io.Closer
	checked  io.Reader
	path     string
	progress *meter
}

func (f *contextFile) Read(p []byte) (int, error) {
	n, err := f.checked.Read(p)
	if errors.Is(err, verify.ErrMismatch) {
		err = fault.Permanent(fault.ChecksumMismatch, "%s in the build context is not as it was listed (%w): apply again", f.path, err)
	}
	f.progress.advance(n)
	return n, err
}

func (in Layered) configure(config *v1.Config) {
	config.WorkingDir = appDir
	if config.Labels == nil {
		config.Labels = map[string]string{}
	}
	maps.Copy(config.Labels, in.labels())
}

func (in Layered) labels() map[string]string {
	labels := map[string]string{"org.opencontainers.image.base.name": "scratch"}
	if name, digest, ok := strings.Cut(in.Base, "@"); ok {
		labels["org.opencontainers.image.base.name"] = name
		labels["org.opencontainers.image.base.digest"] = digest
	}
	if len(in.Context.Files) > 0 {
		labels["dev.slipway.context.digest"] = in.Context.Digest()
		labels["org.opencontainers.image.source"] = publicURI(in.ContextURI)
	}
	return labels
}

// publicURI drops the parts of a URI that may hold a password or a signature.
func publicURI(uri string) string {
	if digest, ok := strings.CutPrefix(uri, "upload://"); ok && verify.IsDigest(digest) {
		return uri
	}
	u, err := url.Parse(uri)
	if err != nil {
		return ""
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

func (in Layered) logf(format string, args ...any) {
	if in.Log != nil {
		in.Log(fmt.Sprintf(format, args...))
	}
}

// meter adds up a build's progress.
type meter struct {
	report func(done, total int64)

	mu          sync.Mutex
	done, total int64
	// unsent has the sizes of the layers that are not part of the total yet.
	unsent map[v1.Hash]int64
}

func (m *meter) advance(n int) { m.sent(v1.Hash{}, n) }

func (m *meter) sent(layer v1.Hash, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done += int64(n)
	m.total += m.unsent[layer]
	delete(m.unsent, layer)
	if m.report != nil {
		m.report(m.done, m.total)
	}
}

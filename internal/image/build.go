// Package image builds container images with no daemon, and unpacks them with no root.
package image

import (
	"archive/tar"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/image/layer"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	// codeHistory marks, in an image's history, a layer that has nothing outside revision.AppDir.
	codeHistory = "slipway: code"

	// LabelContext holds the digest of a context's content.
	LabelContext    = "dev.slipway.context.digest"
	labelBaseName   = "org.opencontainers.image.base.name"
	labelBaseDigest = "org.opencontainers.image.base.digest"
)

// Layered describes a build that puts a context on a base.
type Layered struct {
	Namespace  string
	Repository string
	// Base is pinned; empty is scratch.
	Base string
	// Platform is that of a scratch image. Any other has its base's.
	Platform string
	Context  snapshot.Tree
	// Env holds NAME=VALUE for the variables that the base may lack.
	Env []string
	// Labels go over those that name the base and the context, and annotate the manifest too.
	Labels map[string]string
	// Compression is that of the context's layer. The default is gzip.
	Compression spec.Compression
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
	d, err := in.base(ctx, client)
	if err != nil {
		return revision.Image{}, err
	}
	listing := in.Context.Listing
	built := revision.Image{BaseLayers: len(d.parts), Layered: len(listing.Files) > 0}
	progress := &meter{report: in.Progress, total: listing.Bytes(), unsent: map[v1.Hash]int64{}}
	if built.Layered {
		spool, err := newSpool()
		if err != nil {
			return revision.Image{}, err
		}
		defer spool.Close()
		code, err := spooledLayer(in.entries(ctx, progress), cmp.Or(in.Compression, spec.CompressionGzip), spool)
		if err != nil {
			return revision.Image{}, err
		}
		logf(in.Log, "layer %s: %d files, %s, %s compressed", code.Blob.Digest, len(listing.Files),
			humanize.IBytes(uint64(listing.Bytes())), humanize.IBytes(uint64(code.Blob.Size)))
		d.insert(0, codeHistory, code)
	}
	for _, p := range d.parts {
		progress.unsent[p.Blob.Digest] = p.Blob.Size
	}
	d.config.Created, d.config.Config.WorkingDir = v1.Time{Time: layer.Epoch()}, revision.AppDir
	for _, variable := range in.Env {
		name, _, _ := strings.Cut(variable, "=")
		if env := &d.config.Config.Env; !slices.ContainsFunc(*env, func(has string) bool { return strings.HasPrefix(has, name+"=") }) {
			*env = append(*env, variable)
		}
	}
	// These replace the base's own, which describe the base's base.
	d.annotations = in.labels()
	d.label(d.annotations)
	if built.Ref, err = d.push(ctx, client, in.Repository, progress.sent); err != nil {
		return revision.Image{}, err
	}
	logf(in.Log, "pushed %s", built.Ref)
	return built, nil
}

func (in Layered) check(client *registry.Client) error {
	if err := client.AdmitPush(in.Namespace, in.Repository); err != nil {
		return err
	}
	listing := in.Context.Listing
	if in.Base == "" && len(listing.Files) == 0 {
		return fault.Permanent(fault.InvalidSource, "an empty context on scratch leaves nothing to run: add files, or name a base")
	}
	if err := layer.CheckNames(listing.Files, "rename or ignore it"); err != nil {
		return err
	}
	return listing.Validate()
}

func (in Layered) base(ctx context.Context, client *registry.Client) (*draft, error) {
	if in.Base != "" {
		logf(in.Log, "base %s", in.Base)
		return draftOf(ctx, client, in.Namespace, in.Base)
	}
	platform, err := registry.ParsePlatform(in.Platform)
	if err != nil {
		return nil, err
	}
	logf(in.Log, "base scratch, for %s", platform.String())
	return scratch(platform), nil
}

func (in Layered) entries(ctx context.Context, progress *meter) []layer.Entry {
	var entries []layer.Entry
	for _, file := range in.Context.Listing.Files {
		e := layer.Entry{Path: file.Path, Kind: tar.TypeSymlink, Mode: 0o777, Link: file.Link}
		if file.Link == "" {
			e.Kind, e.Mode, e.Size = tar.TypeReg, 0o644, file.Size
			if file.Executable {
				e.Mode = 0o755
			}
			content := layer.Opened(func() (io.ReadCloser, error) { return in.Context.Open(ctx, file) })
			e.Content = func(w io.Writer) error { return content(io.MultiWriter(w, progress)) }
		}
		entries = append(entries, e)
	}
	return layer.Under(revision.AppDir[1:], entries)
}

func (in Layered) labels() map[string]string {
	labels := map[string]string{labelBaseName: "scratch"}
	if name, digest, ok := strings.Cut(in.Base, "@"); ok {
		labels[labelBaseName], labels[labelBaseDigest] = name, digest
	}
	if listing := in.Context.Listing; len(listing.Files) > 0 {
		labels[LabelContext] = listing.ContentDigest()
	}
	maps.Copy(labels, in.Labels)
	return labels
}

func logf(log func(string), format string, args ...any) {
	if log != nil {
		log(fmt.Sprintf(format, args...))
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

// Write counts bytes that were read from the context.
func (m *meter) Write(p []byte) (int, error) {
	m.sent(v1.Hash{}, len(p))
	return len(p), nil
}

func (m *meter) sent(blob v1.Hash, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done += int64(n)
	m.total += m.unsent[blob]
	delete(m.unsent, blob)
	if m.report != nil {
		m.report(m.done, m.total)
	}
}

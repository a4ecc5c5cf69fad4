package documents

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/transfer/archive"
	"github.com/slipway-ml/slipway/internal/upload"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Local is a local path that a document names.
type Local struct {
	// Path is absolute.
	Path string
	// Model is nil for the build context.
	Model *spec.Model
	// field is FILE:LINE and the field's path.
	field string
}

// Locals lists the document's local paths.
func (d Document) Locals() []Local {
	if d.Attached != nil {
		m := d.Attached.WithDefaults().Model
		if !spec.IsLocalPath(m.URI) {
			return nil
		}
		return []Local{{Path: d.resolve(m.URI), Model: &m, field: d.at("spec", "model", "uri") + ": spec.model.uri"}}
	}
	var locals []Local
	s := d.Service.Spec
	if s.Build != nil && spec.IsLocalPath(s.Build.Context) {
		locals = append(locals, Local{Path: d.resolve(s.Build.Context), field: d.at("spec", "build", "context") + ": spec.build.context"})
	}
	for i, m := range s.Models {
		if spec.IsLocalPath(m.URI) {
			field := fmt.Sprintf("%s: spec.models[%d].uri", d.at("spec", "models", strconv.Itoa(i), "uri"), i)
			locals = append(locals, Local{Path: d.resolve(m.URI), Model: &s.Models[i], field: field})
		}
	}
	return locals
}

func (d Document) resolve(path string) string {
	if d.File.Path != "" && !filepath.IsAbs(path) {
		return filepath.Join(filepath.Dir(d.File.Path), path)
	}
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

func (l Local) check() error {
	info, err := os.Stat(l.Path)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", l.field, about(l.Path, err))
	case l.Model == nil && !info.IsDir() && (!info.Mode().IsRegular() || !archive.Is(l.Path)):
		return fmt.Errorf("%s: %s is not a directory, a zip or a tar", l.field, l.Path)
	}
	return nil
}

// Upload is one local path, read and ready to be sent.
type Upload struct {
	// Model is empty for the build context.
	Model  string
	Bundle *upload.Bundle
}

// URI is where the files will be once they are sent.
func (u Upload) URI() string { return upload.URI(u.Bundle.Listing.Digest()) }

// Packed is a document that any door takes once its uploads are sent.
type Packed struct {
	Document
	Uploads []Upload
}

// Body is the document itself.
func (p Packed) Body() spec.Document { return p.Document.Document }

// Close removes what was unpacked. The uploads cannot be sent afterwards.
func (p Packed) Close() {
	for _, u := range p.Uploads {
		u.Bundle.Close()
	}
}

// Pack reads a document's local paths and writes their URIs in their place. A
// context leaves out the models, also those that its file attaches, the file and
// private, so that a change to those builds no image. The caller closes the result.
func Pack(ctx context.Context, d Document, private string, limits config.Limits) (Packed, error) {
	locals := d.Locals()
	leaveOut := slices.DeleteFunc(append([]string{d.File.Path, private}, d.guests...), func(path string) bool { return path == "" })
	for _, local := range locals {
		if local.Model != nil {
			leaveOut = append(leaveOut, local.Path)
		}
	}
	packed := Packed{Document: d}
	packed.Document.Document = d.Clone()
	for _, local := range locals {
		u, err := local.scan(ctx, d, leaveOut, limits)
		if err != nil {
			packed.Close()
			return Packed{}, fmt.Errorf("%s: %w", local.field, err)
		}
		packed.Uploads = append(packed.Uploads, u)
		packed.point(u)
	}
	return packed, nil
}

// point writes an upload's URI in the place of its path.
func (p Packed) point(u Upload) {
	if p.Attached != nil {
		p.Attached.Spec.Model.URI = u.URI()
		return
	}
	s := &p.Service.Spec
	if u.Model == "" {
		s.Build = new(*s.Build)
		s.Build.Context = u.URI()
		return
	}
	s.Models = slices.Clone(s.Models)
	s.Models[slices.IndexFunc(s.Models, func(m spec.Model) bool { return m.Name == u.Model })].URI = u.URI()
}

func (l Local) scan(ctx context.Context, d Document, leaveOut []string, limits config.Limits) (Upload, error) {
	if l.Model != nil {
		bundle, err := upload.ScanModel(l.Path, l.Model.Include, l.Model.Exclude, limits)
		return Upload{Model: l.Model.Name, Bundle: bundle}, err
	}
	rules := upload.RulesOf(d.Service.Spec.Build)
	// An archive goes up as a tree too, so that only its changed files are sent.
	if info, err := os.Stat(l.Path); err == nil && !info.IsDir() {
		bundle, err := snapshot.Unpack(ctx, l.Path, rules, limits)
		return Upload{Bundle: bundle}, err
	}
	rules.LeaveOut = leaveOut
	bundle, err := rules.Scan(l.Path, l.Path, limits)
	return Upload{Bundle: bundle}, err
}

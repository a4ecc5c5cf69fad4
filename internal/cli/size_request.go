package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/cli/documents"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/estimate"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/pkg/spec"
)

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// sizingRequest writes the flags as a document, which an estimate reads too. The file is that of --service, if there is one.
func (a *app) sizingRequest(ctx context.Context, o sizeOptions, uri string) (file documents.File, q spec.SizingRequest, err error) {
	if uri, err = modelURI(uri); err != nil {
		return file, q, err
	}
	start := spec.ModelService{Metadata: spec.Metadata{Name: nameOfModel(uri), Namespace: a.namespace}}
	if o.service != "" {
		if file, start, err = a.readService(ctx, o.service); err != nil {
			return file, q, err
		}
	}
	target := func(d time.Duration) *metav1.Duration {
		if d == 0 {
			return nil
		}
		return &metav1.Duration{Duration: d}
	}
	s := spec.SizingSpec{
		Targets: spec.Targets{TimeToFirstToken: target(o.ttft), InterTokenLatency: target(o.itl), Latency: target(o.latency), Percentile: o.percentile},
		Load:    o.load, GPU: o.gpu, Service: start.Spec,
		Result: spec.SizingResult{Labels: start.Metadata.Labels, Annotations: start.Metadata.Annotations, Apply: o.apply},
	}
	if models := start.Spec.Models; len(models) > 0 {
		s.Model, s.Service.Models = models[0], models[1:]
	}
	o.writeModel(&s.Model, uri)
	o.writeServer(&s)
	q = spec.SizingRequest{
		APIVersion: spec.APIVersion, Kind: spec.KindSizingRequest, Spec: s,
		Metadata: spec.Metadata{Name: cmp.Or(o.name, start.Metadata.Name), Namespace: start.Metadata.Namespace},
	}
	// What an estimate can do without is filled in, so that the rest is checked.
	checked := q.BaseService()
	if checked.Metadata.Namespace = cmp.Or(q.Metadata.Namespace, "default"); !s.HasImage() {
		checked.Spec.Image = "any"
	}
	return file, q, checked.Validate(spec.Options{LocalPaths: true})
}

func (o sizeOptions) writeModel(m *spec.Model, uri string) {
	if m.URI != uri {
		m.URI, m.External, m.SHA256, m.Digest = uri, "", "", "" // Those checksums may be of other files.
	}
	if m.Secret, m.Exclude = cmp.Or(o.secret, m.Secret), slices.Concat(m.Exclude, o.exclude); o.include != nil {
		m.Include = slices.Concat(o.include, []string{"/config.json"})
	}
}

func (o sizeOptions) writeServer(s *spec.SizingSpec) {
	if s.Service.Backend = cmp.Or(spec.Backend(o.backend), s.Service.Backend); o.image != "" {
		s.Service.Image, s.Service.Build = o.image, nil
	}
	if o.cache != "" {
		s.Service.Args = append(s.Service.Args, estimate.CacheFlag, o.cache)
	}
	if o.memory > 0 {
		s.GPU.Memory = resource.NewQuantity(int64(o.memory), resource.DecimalSI)
	}
	if o.path != "" {
		s.Load.Request = &spec.Smoke{Path: o.path, Body: o.body}
	}
	if o.profiler != "" {
		s.Profiler = &spec.Profiler{Contract: spec.ProfilerContract(o.contract)}
		if o.profiler != builtinProfiler {
			s.Profiler.Image = o.profiler
		}
	}
}

// modelURI makes a local path absolute, since a document's own start at its file.
func modelURI(arg string) (string, error) {
	if !spec.IsLocalPath(arg) {
		return arg, nil
	}
	if _, err := os.Stat(arg); err != nil {
		return "", fmt.Errorf("%w; for a model on the Hugging Face Hub, write hf://OWNER/NAME", err)
	}
	return filepath.Abs(arg)
}

func nameOfModel(uri string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(source.Redact(uri), "hf://"), "@")
	name, _, _ = strings.Cut(path.Base(name), ":")
	name = strings.TrimLeft(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-0123456789")
	return cmp.Or(strings.TrimRight(name[:min(len(name), 40)], "-"), "model")
}

func (a *app) readService(ctx context.Context, arg string) (documents.File, spec.ModelService, error) {
	files, err := a.readFiles(ctx, []string{arg})
	if err != nil {
		return documents.File{}, spec.ModelService{}, err
	}
	docs, err := documents.Parse(files, a.namespace, config.Default().Limits)
	if err != nil {
		return documents.File{}, spec.ModelService{}, err
	}
	if len(docs) != 1 || docs[0].Service == nil || len(docs[0].Service.Spec.Components) > 0 {
		return documents.File{}, spec.ModelService{}, fmt.Errorf("--service: %s must hold one ModelService, with no components", arg)
	}
	return docs[0].File, *docs[0].Service, nil
}

package planner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	pinsAtOnce = 8
	// imageTimeout keeps a silent registry from holding a worker.
	imageTimeout = time.Minute
)

// pinner fills in the pins that one draft lacks.
type pinner struct {
	namespace string
	registry  *registry.Client
	sources   source.Set
	platform  func(context.Context) (string, error)
	note      func(format string, args ...any)

	mu sync.Mutex
	// models holds those that were resolved just now, by name.
	models map[string]transfer.Request
}

func (p *planner) pinner(namespace string) *pinner {
	return &pinner{
		namespace: namespace, registry: p.inputs.Registry, sources: p.inputs.Sources(namespace), platform: p.target.Platform,
		note: func(string, ...any) {}, models: map[string]transfer.Request{},
	}
}

// imageOf is the reference to pin: the ready-made image or the base, if there is one.
func imageOf(s spec.ServiceSpec) string {
	if s.Build != nil && s.Build.Base != "scratch" {
		return s.Build.Base
	}
	return s.Image
}

// pin tries every input, so that a plan can list all that fail.
func (p *pinner) pin(ctx context.Context, draft *revision.Revision) []*fault.Error {
	s := draft.Document.Spec
	jobs := []func() error{func() error { return p.pinImage(ctx, draft) }, func() error { return p.pinContext(ctx, draft) }}
	for _, m := range s.Models {
		if _, kept := draft.Pins.Models[m.Name]; !kept && m.URI != "" {
			jobs = append(jobs, func() error { return p.pinModel(ctx, m) })
		}
	}
	failures := make([]*fault.Error, len(jobs))
	var group errgroup.Group
	group.SetLimit(pinsAtOnce)
	for i, job := range jobs {
		group.Go(func() error {
			if err := job(); err != nil {
				failures[i] = fault.Of(err)
			}
			return nil
		})
	}
	_ = group.Wait() // each failure is in its slot
	if draft.Pins.Models == nil {
		draft.Pins.Models = map[string]revision.Files{}
	}
	for _, m := range s.Models {
		req, resolved := p.models[m.Name]
		if !resolved {
			continue
		}
		draft.Pins.Models[m.Name] = inputs.Pin(m.URI, req.Listing)
		if !req.Listing.Exact() && m.SHA256 == "" && m.Digest == "" {
			draft.Notices = append(draft.Notices, fmt.Sprintf(
				"model %s is pinned by size alone, since its origin gives no version or checksum; set its sha256 to catch a change", m.Name))
		}
	}
	return slices.DeleteFunc(failures, func(f *fault.Error) bool { return f == nil })
}

func (p *pinner) pinImage(ctx context.Context, draft *revision.Revision) (err error) {
	ctx, cancel := context.WithTimeout(ctx, imageTimeout)
	defer cancel()
	s, pins := draft.Document.Spec, &draft.Pins
	if s.Build != nil {
		pins.Platform = cmp.Or(s.Build.Platform, pins.Platform)
	}
	if pins.Platform == "" {
		if pins.Platform, err = p.platform(ctx); err != nil {
			return err
		}
	}
	if ref := imageOf(s); ref != "" && pins.Image == "" {
		if pins.Image, err = p.registry.Pin(ctx, p.namespace, ref, pins.Platform); err != nil {
			return err
		}
		p.note("pinned %s to %s", ref, pins.Image)
	}
	return nil
}

func (p *pinner) pinContext(ctx context.Context, draft *revision.Revision) error {
	build := draft.Document.Spec.Build
	if build == nil || build.Context == "" || draft.Pins.Context != nil {
		return nil
	}
	listing, err := p.sources.Resolve(ctx, build.Context)
	if err != nil {
		return fmt.Errorf("build.context: %w", err)
	}
	draft.Pins.Context = new(inputs.Pin(build.Context, listing))
	p.note("pinned the context: %s", describe(listing))
	return nil
}

func (p *pinner) pinModel(ctx context.Context, m spec.Model) error {
	req, err := inputs.Resolve(ctx, p.sources, m, m.URI)
	if err != nil {
		return fmt.Errorf("model %s: %w", m.Name, err)
	}
	p.note("pinned model %s: %s", m.Name, describe(req.Listing))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.models[m.Name] = req
	return nil
}

// save stores the listings that the pins refer to. An unfiltered upload's is there already.
func (p *pinner) save(ctx context.Context) error {
	for _, req := range p.models {
		if strings.HasSuffix(req.URI, "://"+req.Listing.Digest()) {
			continue
		}
		if _, err := p.registry.Artifacts(p.namespace).PutListing(ctx, req.Listing); err != nil {
			return err
		}
	}
	return nil
}

func describe(listing source.Listing) string {
	return inputs.Describe(len(listing.Files), listing.Bytes())
}

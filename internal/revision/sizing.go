package revision

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/pkg/spec"
)

// ProfilerContainer names the sidecar that stands for a profiler.
const ProfilerContainer = "slipway-profiler"

// Sizing is what the revision of a SizingRequest has besides.
type Sizing struct {
	// Spec is as it was sent.
	Spec    spec.SizingSpec `json:"spec"`
	Finding Finding         `json:"finding,omitzero"`
}

// Finding is what a profiler or the estimate has to say. One that failed may have measurements, and has no Spec.
type Finding struct {
	Spec         *spec.ServiceSpec  `json:"spec,omitempty"`
	Measurements []spec.Measurement `json:"measurements,omitempty"`
	Notes        []string           `json:"notes,omitempty"`
}

// Sizer is the SizingRequest on whose behalf a service was asked for.
type Sizer struct {
	Name string `json:"name"`
	// ID tells it from an earlier one of its name, since deleted.
	ID       string `json:"id"`
	Revision int    `json:"revision"`
}

// sizingStandIn is the service whose pod the profiler's Job is made from, so that all it needs is admitted, pinned, built and seeded.
func sizingStandIn(q spec.SizingRequest) spec.ServiceSpec {
	start, p := q.BaseService().Spec, q.WithDefaults().Profiler
	s := spec.ServiceSpec{Image: start.Image, Build: start.Build, Models: start.Models, ServiceAccountName: start.ServiceAccountName}
	if p == nil {
		if m := &s.Models[0]; m.Layout != "" {
			m.Layout, m.Digest = "", "" // an estimate looks for the files where the origin has them
		}
		return s
	}
	if start.HasPreset() {
		s.Runtime = start.Runtime
	}
	s.Rollout, s.Placement, s.PodTemplate = &spec.Rollout{Timeout: p.Timeout}, p.WithFallback(start.Placement), start.PodTemplate
	s.Volumes, s.Claims, s.SharedMemory = slices.Concat(start.Volumes, p.Volumes), start.Claims, start.SharedMemory
	if ProfilesServer(q.Spec) {
		s.Command, s.Args, s.Env, s.EnvFrom = start.Command, start.Args, start.Env, start.EnvFrom
		s.Protocol, s.Port, s.ReadyPath = start.Protocol, start.Port, start.ReadyPath
		s.Resources, s.VolumeMounts, s.Sidecars = start.Resources, start.VolumeMounts, start.Sidecars
	}
	if p.Image != "" {
		s.Sidecars = append(slices.Clip(s.Sidecars), ProfilerSidecar(*p))
	}
	if !q.Spec.HasImage() {
		s.Image = p.Image
	}
	return s
}

// ProfilerSidecar is a profiler's container as the document has it.
func ProfilerSidecar(p spec.Profiler) spec.Sidecar {
	return spec.Sidecar{MountModels: true, Container: corev1.Container{
		Name: ProfilerContainer, Image: p.Image, Command: p.Command, Args: p.Args, Env: p.Env, EnvFrom: p.EnvFrom,
		Resources: *cmp.Or(p.Resources, &corev1.ResourceRequirements{}), VolumeMounts: p.VolumeMounts,
	}}
}

// Request is the SizingRequest that the revision is of, as it was sent.
func (r *Revision) Request() spec.SizingRequest {
	return spec.SizingRequest{APIVersion: spec.APIVersion, Kind: spec.KindSizingRequest, Metadata: r.Document.Metadata, Spec: r.Sizing.Spec}
}

// asked is a SizingRequest's spec with its defaults, and zero for any other kind.
func (r *Revision) asked() spec.SizingSpec {
	if r.Sizing == nil {
		return spec.SizingSpec{}
	}
	return r.Request().WithDefaults()
}

// Estimates reports whether it is a SizingRequest with no profiler.
func (r *Revision) Estimates() bool { return r.Sizing != nil && r.Sizing.Spec.Profiler == nil }

// Result is the ModelService that a SizingRequest has found, or nil. Its metadata is the request's to say.
func (r *Revision) Result() *spec.ModelService {
	if r.Sizing == nil || r.Sizing.Finding.Spec == nil {
		return nil
	}
	result := r.Request().BaseService()
	result.Spec = *r.Sizing.Finding.Spec
	return &result
}

// SameProfile reports whether two revisions of a SizingRequest differ at most in what becomes of the result.
func (r *Revision) SameProfile(other *Revision) bool {
	a, b := r.asked(), other.asked()
	a.Result = b.Result
	return Hash(a, r.Pins) == Hash(b, other.Pins)
}

// sizingChanges names what differs between two SizingRequests and does not show in their stand-ins.
func (r *Revision) sizingChanges(old *Revision, note func(name string, before, after any)) {
	was, now := old.asked(), r.asked()
	note("targets", was.Targets, now.Targets)
	note("load", was.Load, now.Load)
	note("gpu", was.GPU, now.GPU)
	note("backend", was.Backend, now.Backend)
	note("service", was.Service, now.Service)
	note("profiler", was.Profiler, now.Profiler)
	note("result", was.Result, now.Result)
}

// ProfilesServer reports whether the service's server runs beside the profiler.
func ProfilesServer(s spec.SizingSpec) bool {
	p := s.Profiler
	return p != nil && p.Contract != spec.ContractDynamo && s.HasImage() && (p.Server == nil || *p.Server)
}

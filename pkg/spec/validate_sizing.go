package spec

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// maxSizingBytes lets a request travel in an environment variable, and its result in a status.
const maxSizingBytes = 32 << 10

// Validate checks a document that was made or changed in Go, as [ModelService.Validate] does.
func (q SizingRequest) Validate(o Options) error {
	var errs Error
	newReport(&errs).validateSizing(q, o)
	return errs.orNil()
}

func (r *report) sizing(doc *node, o Options) (q SizingRequest) {
	r.into(&q, doc)
	q.Metadata.Namespace = cmp.Or(q.Metadata.Namespace, o.Namespace, defaultNamespace)
	nilIfEmpty(reflect.ValueOf(&q))
	service := ModelService{Spec: q.Spec.Service}
	service.normalize()
	q.Spec.Service = service.Spec
	q.Spec.Model.normalize()
	r.validateSizing(q, o)
	r.zeros("spec.service", doc.get("spec").get("service"), q.Spec.Service)
	return q
}

func (r *report) validateSizing(q SizingRequest, o Options) {
	if !fits(r, q, o) {
		return
	}
	if data, err := json.Marshal(q.Spec); err == nil && len(data) > maxSizingBytes {
		r.errs.tooLarge = true
		r.add("spec", "may have at most %d KiB; put large data in the model or the build context", maxSizingBytes>>10)
		return
	}
	r.constant("apiVersion", q.APIVersion, APIVersion)
	r.constant("kind", q.Kind, KindSizingRequest)
	r.metadata(q.Metadata)

	s := q.Spec
	if s.Result.Name != "" {
		r.label("spec.result.name", s.Result.Name)
	}
	r.marks("spec.result", s.Result.Labels, s.Result.Annotations)
	r.targets(s.Targets)
	r.load(s)
	r.memory("spec.gpu.memory", s.GPU.Memory)
	oneOf(r, "spec.backend", s.Backend, Backends()...)
	if s.Backend != "" && s.Service.Backend != "" && s.Backend != s.Service.Backend {
		r.add("spec.service.backend", "differs from spec.backend; keep one of them")
	}
	r.sizedService(q, o)
	if s.Profiler != nil {
		r.profiler(q)
	}
}

func (r *report) targets(t Targets) {
	if t.Latency == nil && t.TimeToFirstToken == nil && t.InterTokenLatency == nil {
		r.add("spec.targets", "needs at least one of latency, timeToFirstToken and interTokenLatency, such as latency: 200ms")
	}
	r.positive("spec.targets.latency", t.Latency)
	r.positive("spec.targets.timeToFirstToken", t.TimeToFirstToken)
	r.positive("spec.targets.interTokenLatency", t.InterTokenLatency)
	if t.Percentile != 0 && (t.Percentile < 1 || t.Percentile > 100) {
		r.add("spec.targets.percentile", "must be from 1 to 100, such as 99")
	}
}

func (r *report) load(s SizingSpec) {
	count := func(at string, n float64) {
		if n < 0 {
			r.add(at, "must be more than 0")
		}
	}
	count("spec.load.inputTokens", float64(s.Load.InputTokens))
	count("spec.load.outputTokens", float64(s.Load.OutputTokens))
	count("spec.load.requestsPerSecond", s.Load.RequestsPerSecond)
	count("spec.load.concurrency", float64(s.Load.Concurrency))
	count("spec.gpu.perNode", float64(s.GPU.PerNode))
	count("spec.gpu.max", float64(s.GPU.Max))
	if request := s.Load.Request; request != nil {
		r.moved(strings.NewReplacer("spec.rollout.smoke", "spec.load.request").Replace, func(sub *report) { sub.smoke(*request) })
	}
}

// moved runs checks that were written for fields at other paths.
func (r *report) moved(to func(path string) string, check func(sub *report)) {
	var errs Error
	check(newReport(&errs))
	r.errs.tooLarge = r.errs.tooLarge || errs.tooLarge
	for _, p := range errs.Problems {
		path, message := to(p.Path), listEntry.ReplaceAllStringFunc(p.Message, to)
		// Two checks may share a field.
		if !slices.ContainsFunc(r.errs.Problems, func(said Problem) bool { return said.Path == path && said.Message == message }) {
			r.add(path, "%s", message)
		}
	}
}

// sizedService checks the service and the model as the one document that they make.
func (r *report) sizedService(q SizingRequest, o Options) {
	s, start := q.Spec, q.BaseService()
	if len(s.Service.Components) > 0 {
		r.add("spec.service.components", "cannot be sized: give one server, and let the profiler make a graph of it")
		return
	}
	if !s.HasImage() {
		if s.Profiler == nil || s.Profiler.Image == "" {
			r.add("spec.service", "needs image or build, which the result is to run, or a runtime that brings an image")
		}
		start.Spec.Image = "any" // the profiler's to choose
	}
	if s.Model.External != "" {
		r.add("spec.model.external", "cannot be sized, since its files come only to one request; give its uri")
	}
	// These are reported under their own paths.
	start.Metadata = Metadata{Name: "any"}
	if !slices.Contains(Backends(), s.Backend) {
		start.Spec.Backend = s.Service.Backend
	}
	r.moved(sizedPath, func(sub *report) { sub.validate(start, o) })
}

// sizedPath is where in a request a field of [SizingRequest.BaseService] was written.
func sizedPath(path string) string {
	step := firstStep.FindStringSubmatch(path)
	if step == nil || step[1] != "models" || step[2] == "" {
		return "spec.service" + strings.TrimPrefix(path, "spec")
	}
	rest := path[len(step[0]):]
	if i, _ := strconv.Atoi(step[2]); i > 0 {
		return itemPath("spec.service.models", i-1) + rest
	}
	return "spec.model" + rest
}

func (r *report) profiler(q SizingRequest) {
	const at = "spec.profiler"
	s, p := q.Spec, q.Spec.Profiler
	oneOf(r, at+".contract", p.Contract, ContractSlipway, ContractDynamo)
	r.imageRef(at+".image", p.Image)
	r.positive(at+".timeout", p.Timeout)
	r.profilerContainer(q)
	if slices.ContainsFunc(s.Service.Claims, func(c Claim) bool { return c.Create }) {
		r.add("spec.service.claims", "are created only with the result, so the profiler's Job could not mount them; name claims that exist")
	}
	if p.Image != "" && q.BaseService().Spec.bakes() {
		r.add(at+".image", "cannot read a model that is baked into the server's image; use the delivery image, volume or init")
	}
	switch {
	case p.Contract == ContractDynamo:
		if p.Image == "" {
			r.add(at+".image", "is missing; name one of Dynamo's runtime images")
		}
		if s.Backend == "" && s.Service.Backend == "" {
			r.add("spec.backend", "is missing; Dynamo's profiler needs it")
		}
		if p.Server != nil && *p.Server {
			r.add(at+".server", "is for the contract slipway, since Dynamo's profiler starts servers of its own; take it out")
		}
	case p.Mocker:
		r.add(at+".mocker", "is for the contract dynamo; take it out")
	case p.Image != "":
	case len(p.Command) > 0:
		r.add(at+".command", "needs an image to be found in; set image, or take it out")
	case p.Server != nil && !*p.Server:
		r.add(at+".server", "cannot be false for Slipway's own profiler, which measures it")
	case s.Service.Protocol == ProtocolGRPC:
		r.add("spec.service.protocol", "must be http for Slipway's own profiler; for grpc, name another in profiler.image")
	}
}

// profilerContainer checks the profiler as a server that shares the service's models and volumes.
func (r *report) profilerContainer(q SizingRequest) {
	p, start := q.Spec.Profiler, q.BaseService().Spec.WithDefaults()
	own := ServiceSpec{
		Command: p.Command, Args: p.Args, Env: p.Env, EnvFrom: p.EnvFrom, Resources: p.Resources, Placement: p.Placement,
		Models: start.Models, Volumes: slices.Concat(p.Volumes, start.Volumes), VolumeMounts: p.VolumeMounts,
	}
	r.moved(func(path string) string {
		step := firstStep.FindStringSubmatch(path)
		if step == nil || step[1] == "models" {
			return sizedPath(path)
		}
		if i, _ := strconv.Atoi(step[2]); step[1] == "volumes" && i >= len(p.Volumes) {
			return itemPath("spec.service.volumes", i-len(p.Volumes)) + path[len(step[0]):]
		}
		return "spec.profiler" + strings.TrimPrefix(path, "spec")
	}, func(sub *report) { sub.container(own) })
}

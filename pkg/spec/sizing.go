package spec

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KindSizingRequest is the kind of a [SizingRequest].
const KindSizingRequest = "SizingRequest"

const (
	defaultSizedModel      = "weights"
	defaultPercentile      = 95
	defaultProfilerTimeout = 6 * time.Hour
)

// SizingRequest asks what a model needs to meet latency targets. Its result is a ModelService.
type SizingRequest struct {
	APIVersion string     `json:"apiVersion"`
	Kind       string     `json:"kind"`
	Metadata   Metadata   `json:"metadata"`
	Spec       SizingSpec `json:"spec"`
}

// SizingSpec says what to size, for which load, and how.
type SizingSpec struct {
	// Model is as one of a service's models, and becomes the result's first. Its name defaults to weights.
	Model   Model   `json:"model"`
	Targets Targets `json:"targets"`
	Load    Load    `json:"load,omitzero"`
	// GPU says what there is to run on. Without it, an estimate goes by the cluster's nodes.
	GPU     GPU     `json:"gpu,omitzero"`
	Backend Backend `json:"backend,omitempty"`
	// Service is what the result starts from: a service's fields, but for components.
	Service ServiceSpec `json:"service,omitzero"`
	// Profiler runs as a Job. {} is Slipway's own, which measures Service. Without one, the result is an estimate.
	Profiler *Profiler    `json:"profiler,omitempty"`
	Result   SizingResult `json:"result,omitzero"`
}

// Targets are the latencies to stay within. At least one is needed.
type Targets struct {
	// Latency is the time for a whole answer.
	Latency           *metav1.Duration `json:"latency,omitempty"`
	TimeToFirstToken  *metav1.Duration `json:"timeToFirstToken,omitempty"`
	InterTokenLatency *metav1.Duration `json:"interTokenLatency,omitempty"`
	// Percentile is the share of requests that must meet them. The default is 95.
	Percentile float64 `json:"percentile,omitempty"`
}

// Load is the traffic to size for.
type Load struct {
	// InputTokens and OutputTokens are the lengths of a typical request and of its answer.
	InputTokens  int32 `json:"inputTokens,omitempty"`
	OutputTokens int32 `json:"outputTokens,omitempty"`
	// RequestsPerSecond is for all replicas together.
	RequestsPerSecond float64 `json:"requestsPerSecond,omitempty"`
	// Concurrency is how many requests are under way at once, in all replicas together.
	Concurrency int32 `json:"concurrency,omitempty"`
	// Request is a typical one, for a profiler to send. Its fields are those of rollout.smoke.
	Request *Smoke `json:"request,omitempty"`
}

// GPU describes the GPUs that may be used.
type GPU struct {
	// Type is a name such as H100.
	Type string `json:"type,omitempty"`
	// Memory is that of one GPU, for a type that Slipway does not know.
	Memory *resource.Quantity `json:"memory,omitempty"`
	// PerNode is how many one node has.
	PerNode int32 `json:"perNode,omitempty"`
	// Max is the most that the result may use in all.
	Max int32 `json:"max,omitempty"`
}

// Profiler is a container that finds the result. The fields that a Kubernetes container has too are as there.
type Profiler struct {
	// Contract is how it is told the request and gives its result. The default is slipway.
	Contract ProfilerContract `json:"contract,omitempty"`
	// Image is pinned at planning. The default is Slipway's own.
	Image     string                       `json:"image,omitempty"`
	Command   []string                     `json:"command,omitempty"`
	Args      []string                     `json:"args,omitempty"`
	Env       []corev1.EnvVar              `json:"env,omitempty"`
	EnvFrom   []corev1.EnvFromSource       `json:"envFrom,omitempty"`
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
	// Volumes are the Job's, besides the service's. VolumeMounts may name either.
	Volumes      []corev1.Volume      `json:"volumes,omitempty"`
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts,omitempty"`
	// Placement replaces the service's for the Job, field by field.
	Placement `json:",inline"`
	// Config is passed on to the profiler, whatever it holds.
	Config map[string]any `json:"config,omitempty"`
	// Server, if false, keeps the service's server from running beside a profiler that has no use for it.
	Server *bool `json:"server,omitempty"`
	// Mocker takes the graph of simulated workers from Dynamo's profiler, in place of the real one.
	Mocker bool `json:"mocker,omitempty"`
	// Timeout is counted from the end of build and seed. The default is 6h.
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// ProfilerContract is a way to talk to a profiler.
type ProfilerContract string

// The contracts.
const (
	ContractSlipway ProfilerContract = "slipway"
	ContractDynamo  ProfilerContract = "dynamo"
)

// SizingResult names the resulting ModelService, which is always in the request's namespace.
type SizingResult struct {
	// Name defaults to the request's.
	Name        string            `json:"name,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Apply has it deployed. The request then ends when that service is Ready, or has failed.
	Apply bool `json:"apply,omitempty"`
}

// WithDefaults returns the spec with the model's Name, the Percentile, the result's Name and a profiler's Contract and Timeout set.
// For Dynamo's profiler, which asks for a model by its id, an hf:// model's Layout is that of the hub's cache.
func (q SizingRequest) WithDefaults() SizingSpec {
	s := q.Spec
	s.Model.Name, s.Result.Name = cmp.Or(s.Model.Name, defaultSizedModel), cmp.Or(s.Result.Name, q.Metadata.Name)
	s.Targets.Percentile = cmp.Or(s.Targets.Percentile, defaultPercentile)
	if s.Profiler == nil {
		return s
	}
	p := *s.Profiler
	p.Contract, p.Timeout = cmp.Or(p.Contract, ContractSlipway), cmp.Or(p.Timeout, &metav1.Duration{Duration: defaultProfilerTimeout})
	if s.Profiler = &p; p.Contract == ContractDynamo && s.Model.Scheme() == "hf" && !s.Model.Unpack {
		s.Model.Layout = cmp.Or(s.Model.Layout, LayoutHubCache)
	}
	return s
}

// BaseService is the ModelService that the result starts from: the request's service, with its model first and under the result's name.
func (q SizingRequest) BaseService() ModelService {
	s := q.WithDefaults()
	service := s.Service
	service.Models, service.Backend = slices.Concat([]Model{s.Model}, service.Models), cmp.Or(service.Backend, s.Backend)
	return ModelService{
		APIVersion: APIVersion, Kind: KindModelService, Spec: service,
		Metadata: Metadata{Name: s.Result.Name, Namespace: q.Metadata.Namespace, Labels: s.Result.Labels, Annotations: s.Result.Annotations},
	}
}

// HasImage reports whether the service says what to run.
func (s SizingSpec) HasImage() bool {
	return s.Service.Image != "" || s.Service.Build != nil || s.Service.HasPreset()
}

// WithFallback returns the placement with the fields that it lacks taken from another.
func (p Placement) WithFallback(base Placement) Placement {
	inherit(reflect.ValueOf(&p).Elem(), reflect.ValueOf(base))
	return p
}

package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-ml/slipway/pkg/spec"
)

// The placeholders of a preset: the served name, and the model's file that a [Format] has found.
const (
	PlaceName = "{name}"
	PlaceFile = "{file}"
)

// Preset is what a runtime's name stands for. docs/runtimes.md describes each field.
type Preset struct {
	Description string `json:"description,omitempty"`
	Launch      `json:",inline"`
	Command     []string `json:"command,omitempty"`
	// Each of Aliases lists flags that say the same thing.
	Aliases      [][]string         `json:"aliases,omitempty"`
	Protocol     spec.Protocol      `json:"protocol,omitempty"`
	MetricsPort  int32              `json:"metricsPort,omitempty"`
	SharedMemory *resource.Quantity `json:"sharedMemory,omitempty"`
	// GPU is the resource without which Image cannot run.
	GPU           corev1.ResourceName `json:"gpu,omitempty"`
	Parallelism   Parallelism         `json:"parallelism,omitzero"`
	LoadProtocols []spec.LoadProtocol `json:"loadProtocols,omitempty"`
	With          Variants            `json:"with,omitzero"`
	// FormatFlags are the flags and variables by which a user chooses the format, so that none of Formats applies.
	FormatFlags []string `json:"formatFlags,omitempty"`
	// Formats are in the order of preference.
	Formats []Format `json:"formats,omitempty"`
}

// Launch is the part of a preset that its variants and formats may change.
type Launch struct {
	Image string   `json:"image,omitempty"`
	Args  []string `json:"args,omitempty"`
	// Env leaves out a variable whose value is empty.
	Env       map[string]string `json:"env,omitempty"`
	Port      int32             `json:"port,omitempty"`
	ReadyPath string            `json:"readyPath,omitempty"`
}

// Variants each apply to a service that asks for the thing of their name.
type Variants struct {
	GPU        *Launch `json:"gpu,omitempty"`
	Metrics    *Launch `json:"metrics,omitempty"`
	MultiModel *Launch `json:"multiModel,omitempty"`
	GRPC       *Launch `json:"grpc,omitempty"`
}

// Parallelism names a server's flags for each size.
type Parallelism struct {
	Tensor   string `json:"tensor,omitempty"`
	Pipeline string `json:"pipeline,omitempty"`
	Data     string `json:"data,omitempty"`
	// DataWithinTensor is the flag with which the data-parallel ranks take no GPUs of their own.
	DataWithinTensor string `json:"dataWithinTensor,omitempty"`
	// TensorSpansNodes has several nodes make one tensor-parallel group, and not a pipeline.
	TensorSpansNodes bool `json:"tensorSpansNodes,omitempty"`
}

// Format is one way in which a model's files may be laid out. Its globs are as a model's include.
type Format struct {
	// Files are the weights. One of them must be there.
	Files []string `json:"files"`
	// Except are neither weights nor skipped.
	Except    []string `json:"except,omitempty"`
	Skip      []string `json:"skip,omitempty"`
	MountPath string   `json:"mountPath,omitempty"`
	Launch    `json:",inline"`
}

// Mentions reports whether an argument, a variable or the probe has the text.
func (l Launch) Mentions(text string) bool {
	return slices.ContainsFunc(l.texts(), func(s string) bool { return strings.Contains(s, text) })
}

func (l Launch) texts() []string {
	return slices.Concat(l.Args, slices.Collect(maps.Values(l.Env)), []string{l.ReadyPath})
}

func (c Config) validateRuntimes() error {
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(c.Runtimes)) {
		p, key := c.Runtimes[name].Value, "runtimes."+string(name)
		switch builtin := slices.Contains(spec.Runtimes(), name) && (spec.ServiceSpec{Runtime: name}).HasPreset(); {
		case !builtin && !name.IsCustom():
			problems = append(problems, fmt.Errorf("%s is no built-in preset; call one of your own PREFIX/NAME, such as example.com/ranker", key))
		case !builtin && p.Image == "":
			problems = append(problems, fmt.Errorf("%s.image is missing", key))
		}
		problems = append(problems, p.Validate(key))
	}
	return errors.Join(problems...)
}

// Validate calls the preset key in its messages.
func (p Preset) Validate(key string) error {
	problems := []error{p.validate(key, spec.ServiceSpec{Command: p.Command, Protocol: p.Protocol, SharedMemory: p.SharedMemory}, PlaceName)}
	for name, variant := range map[string]*Launch{"gpu": p.With.GPU, "metrics": p.With.Metrics, "multiModel": p.With.MultiModel, "grpc": p.With.GRPC} {
		if variant != nil {
			problems = append(problems, variant.validate(key+".with."+name, spec.ServiceSpec{}, PlaceName))
		}
	}
	for _, protocol := range p.LoadProtocols {
		if !slices.Contains(spec.LoadProtocols(), protocol) {
			problems = append(problems, fmt.Errorf("%s.loadProtocols has %q, which is not one of %s", key, protocol, spec.LoadProtocols()))
		}
	}
	if p.MetricsPort < 0 || p.MetricsPort >= 1<<16 {
		problems = append(problems, fmt.Errorf("%s.metricsPort must be from 1 to 65535", key))
	}
	if p.GPU != "" && !strings.Contains(string(p.GPU), "/") {
		problems = append(problems, fmt.Errorf("%s.gpu must name a resource, such as nvidia.com/gpu", key))
	}
	for i, format := range p.Formats {
		problems = append(problems, format.validate(fmt.Sprintf("%s.formats[%d]", key, i)))
	}
	return errors.Join(problems...)
}

func (f Format) validate(key string) error {
	if len(f.Files) == 0 {
		return fmt.Errorf("%s.files is missing; give a glob that the weights match", key)
	}
	for _, glob := range slices.Concat(f.Files, f.Except, f.Skip) {
		if glob == "" || !doublestar.ValidatePattern(glob) {
			return fmt.Errorf("%s has %q, which is not a valid glob", key, glob)
		}
	}
	if f.Image != "" {
		return fmt.Errorf("%s cannot have an image, since that is pinned before the model is listed; add a preset for it", key)
	}
	model := spec.Model{Name: "any", External: "any", MountPath: f.MountPath}
	return f.Launch.validate(key, spec.ServiceSpec{Models: []spec.Model{model}}, PlaceName, PlaceFile)
}

// placeholder passes over a shell's ${name}.
var placeholder = regexp.MustCompile(`(?:^|[^$])(\{[a-z]+\})`)

// validate holds it, and what s has already, to the rules for a document's fields.
func (l Launch) validate(key string, s spec.ServiceSpec, places ...string) error {
	for _, found := range placeholder.FindAllStringSubmatch(strings.Join(slices.Concat(l.texts(), s.Command), " "), -1) {
		if !slices.Contains(places, found[1]) {
			return fmt.Errorf("%s has the placeholder %s, and only %s can stand there", key, found[1], strings.Join(places, " and "))
		}
	}
	s.Runtime, s.Image, s.Args, s.Port, s.ReadyPath = "any/any", l.Image, l.Args, l.Port, strings.ReplaceAll(l.ReadyPath, PlaceName, "any")
	for _, name := range slices.Sorted(maps.Keys(l.Env)) {
		s.Env = append(s.Env, corev1.EnvVar{Name: name, Value: l.Env[name]})
	}
	err := spec.ModelService{APIVersion: spec.APIVersion, Kind: spec.KindModelService, Metadata: spec.Metadata{Name: "any"}, Spec: s}.Validate(spec.Options{})
	if err != nil {
		return errors.New(regexp.MustCompile(`(?m)^spec(\.models\[0\])?`).ReplaceAllLiteralString(err.Error(), key))
	}
	return nil
}

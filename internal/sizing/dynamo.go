package sizing

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ml/slipway/internal/importer/dynamo"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// The files of Dynamo's profiler.
const (
	DynamoDir    = "/data"
	dynamoStatus = "profiler_status.yaml"
	dynamoGraph  = "config_with_planner.yaml"
	dynamoMocker = "mocker_config_with_planner.yaml"
)

// DynamoCommand runs Dynamo's profiler, unless the document has a command of its own.
func DynamoCommand() []string { return []string{"python", "-m", "benchmarks.profiler.profile_sla"} }

// DynamoArgs gives it the document's config, with the request laid over it. image is the workers'.
func DynamoArgs(in spec.ProfileInput, image string) ([]string, error) {
	q, config := in.Request, map[string]any{}
	maps.Copy(config, q.Profiler.Config)
	section := func(name string, values map[string]any) {
		merged, _ := config[name].(map[string]any)
		merged = maps.Clone(merged)
		if merged == nil {
			merged = map[string]any{}
		}
		for key, value := range values {
			if value != int32(0) && value != 0.0 {
				merged[key] = value
			}
		}
		if len(merged) > 0 {
			config[name] = merged
		}
	}
	section("deployment", map[string]any{"model": dynamoModel(in), "namespace": in.Service.Metadata.Namespace, "dgd_image": image})
	section("engine", map[string]any{"backend": in.Service.Spec.Backend})
	section("sla", map[string]any{
		"isl": q.Load.InputTokens, "osl": q.Load.OutputTokens,
		"ttft": milliseconds(q.Targets.TimeToFirstToken), "itl": milliseconds(q.Targets.InterTokenLatency),
	})
	config["output_dir"] = DynamoDir
	text, err := yaml.Marshal(config)
	return []string{"--profile-config", string(text)}, err
}

// dynamoModel is the model's id where that finds the mounted files, and else their directory.
func dynamoModel(in spec.ProfileInput) string {
	m := in.Request.Model
	if m.Layout != spec.LayoutHubCache {
		return in.ModelDir
	}
	id := m.URI[len("hf://"):]
	return strings.TrimSuffix(id[:strings.IndexAny(id+"@", ":@")], "/")
}

func milliseconds(d *metav1.Duration) float64 {
	return float64(cmp.Or(d, &metav1.Duration{}).Duration) / float64(time.Millisecond)
}

// Collect turns what Dynamo's profiler has left in its directory into the output of Slipway's contract. image is the one that it was given for the workers.
func Collect(dir fs.FS, in spec.ProfileInput, image string) spec.ProfileOutput {
	out, err := collect(dir, in, image)
	if err != nil {
		out.Error = err.Error()
	}
	return out
}

func collect(dir fs.FS, in spec.ProfileInput, image string) (out spec.ProfileOutput, err error) {
	var status struct{ Status, Error, Message string }
	data, err := readOutput(dir, dynamoStatus)
	if err != nil {
		return out, err
	}
	if err := yaml.Unmarshal(data, &status); err != nil {
		return out, fmt.Errorf("%s cannot be read: %w", dynamoStatus, err)
	}
	if status.Status != "success" {
		return out, fmt.Errorf("%s has the status %q: %s", dynamoStatus, status.Status, cmp.Or(status.Error, status.Message, "its log should say why"))
	}
	file := dynamoGraph
	if in.Request.Profiler.Mocker {
		file = dynamoMocker
	}
	if data, err = readOutput(dir, file); err != nil {
		return out, err
	}
	graph, lost, err := dynamo.Profiled(data, image)
	if err != nil {
		return out, fmt.Errorf("%s: %w", file, err)
	}
	for _, field := range lost {
		out.Notes = append(out.Notes, "not carried over: "+field)
	}
	for _, c := range graph.Components {
		if c.PodTemplate != nil && in.Service.Spec.PodTemplate != nil {
			out.Notes = append(out.Notes, "the component "+c.Name+" has the profiler's podTemplate in place of the service's")
		}
	}
	out.Service = new(in.Service)
	out.Service.Spec = withGraph(in.Service.Spec, graph, image)
	for _, c := range graph.Components {
		if c.Replicas != nil {
			out.Measurements = append(out.Measurements, spec.Measurement{Name: c.Name, Value: float64(*c.Replicas), Unit: "replicas"})
		}
	}
	return out, nil
}

func readOutput(dir fs.FS, name string) ([]byte, error) {
	data, err := fs.ReadFile(dir, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("it left no %s in %s", name, DynamoDir)
	}
	return data, err
}

// withGraph has a graph's components inherit from the service that the request started from.
func withGraph(s, graph spec.ServiceSpec, image string) spec.ServiceSpec {
	s.Runtime, s.Backend, s.Components = graph.Runtime, cmp.Or(graph.Backend, s.Backend), graph.Components
	s.Command, s.Args, s.Dynamo.Discovery = nil, nil, cmp.Or(s.Dynamo.Discovery, graph.Dynamo.Discovery)
	s.Route, s.Metrics, s.Queue, s.Placement = cmp.Or(s.Route, graph.Route), cmp.Or(s.Metrics, graph.Metrics), cmp.Or(s.Queue, graph.Queue), s.WithFallback(graph.Placement)
	for _, variable := range graph.Env {
		if !slices.ContainsFunc(s.Env, func(own corev1.EnvVar) bool { return own.Name == variable.Name }) {
			s.Env = append(s.Env, variable)
		}
	}
	for _, claim := range graph.Claims {
		if !slices.ContainsFunc(s.Claims, func(own spec.Claim) bool { return own.Name == claim.Name }) {
			s.Claims = append(s.Claims, claim)
		}
	}
	for i, c := range s.Components {
		if c.Image == image && (s.Image != "" || s.Build != nil) {
			c.Image = ""
		}
		c.EnvFrom, c.Tolerations = besides(s.EnvFrom, c.EnvFrom), besides(s.Tolerations, c.Tolerations)
		c.Volumes, c.VolumeMounts = besides(s.Volumes, c.Volumes), besides(s.VolumeMounts, c.VolumeMounts)
		s.Components[i] = c
	}
	return s
}

// besides keeps a component's own list from hiding the one that it would inherit.
func besides[T corev1.EnvFromSource | corev1.Toleration | corev1.Volume | corev1.VolumeMount](inherited, own []T) []T {
	if len(own) == 0 {
		return nil
	}
	return slices.Concat(inherited, own)
}

// Line is an output as a profiler prints it.
func Line(out spec.ProfileOutput) (string, error) {
	data, err := json.Marshal(out)
	return spec.ProfileOutputPrefix + string(data), err
}

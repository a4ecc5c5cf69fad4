package spec

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Picker sets up a component of the type epp. With neither Config nor ConfigMap, the picker takes its own defaults.
type Picker struct {
	// Component is the one among whose pods it picks. The default is the one that takes the service's route.
	Component string `json:"component,omitempty"`
	// Config is an EndpointPickerConfig, which is passed on unread. Its apiVersion and kind may be left out.
	Config map[string]any `json:"config,omitempty"`
	// ConfigMap holds the EndpointPickerConfig, in place of Config.
	ConfigMap *ConfigMapKey `json:"configMap,omitempty"`
	// FailOpen lets the gateway choose a pod itself while the picker does not answer. Otherwise such requests fail.
	FailOpen bool `json:"failOpen,omitempty"`
}

// ConfigMapKey is one entry of a ConfigMap in the service's namespace.
type ConfigMapKey struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

const (
	pickerPort, pickerMetricsPort = 9002, 9090
	// pickerDrain outlasts the default of the pods that it picks, whose answers pass through it.
	pickerDrain = defaultDrain + 5*time.Second
	pickerKind  = "EndpointPickerConfig"
)

// File is Config as a picker reads it.
func (p Picker) File() ([]byte, error) {
	fields := map[string]any{"apiVersion": "inference.networking.x-k8s.io/v1alpha1", "kind": pickerKind}
	maps.Copy(fields, p.Config)
	return json.Marshal(fields)
}

// PickerComponents names the graph's endpoint picker and the component that it picks among. Both are "" if there is none.
func (s ServiceSpec) PickerComponents() (picker, picked string) {
	for _, c := range s.Components {
		if cmp.Or(c.Type, s.Type) == TypeEPP {
			return c.Name, cmp.Or(cmp.Or(c.Picker, s.Picker, &Picker{}).Component, s.Front())
		}
	}
	return "", ""
}

// asPicker gives a picker its defaults, and the port that every picker has whatever it inherits.
func (s ServiceSpec) asPicker() ServiceSpec {
	if s.Type != TypeEPP {
		return s
	}
	s.Port, s.Protocol, s.ReadyPath, s.Picker = pickerPort, ProtocolGRPC, "", cmp.Or(s.Picker, &Picker{})
	if s.Metrics != nil {
		s.Metrics = &Metrics{Path: s.Metrics.Path, Port: cmp.Or(s.Metrics.Port, pickerMetricsPort)}
	}
	s.Rollout = new(*cmp.Or(s.Rollout, &Rollout{}))
	s.Rollout.Drain = cmp.Or(s.Rollout.Drain, &metav1.Duration{Duration: pickerDrain})
	return s
}

// picker checks a server with all that it inherits.
func (r *report) picker(s ServiceSpec) {
	if s.Type != TypeEPP {
		if s.Picker != nil {
			r.add("spec.picker", "is only for a component with type: epp; move it there")
		}
		return
	}
	if s.Nodes > 1 {
		r.add("spec.nodes", "must be 1 for an endpoint picker")
	}
	if s.MultiModel != nil {
		r.add("spec.multiModel", "cannot apply to an endpoint picker; set it on the components that load models")
	}
	if s.Rollout != nil && s.Rollout.Smoke != nil {
		r.add("spec.rollout.smoke", "is an HTTP request, which an endpoint picker does not answer; set it on the components that do")
	}
	if s.Picker == nil {
		return
	}
	if ref := s.Picker.ConfigMap; ref != nil {
		if len(s.Picker.Config) > 0 {
			r.add("spec.picker", "has config and configMap; keep one of them")
		}
		if r.subdomain("spec.picker.configMap.name", ref.Name); ref.Name == "" {
			r.add("spec.picker.configMap.name", "is missing")
		}
		if len(validation.IsConfigMapKey(ref.Key)) > 0 {
			r.add("spec.picker.configMap.key", "must be a key of the ConfigMap, such as config.yaml")
		}
	}
	if kind, stated := s.Picker.Config["kind"]; stated && kind != pickerKind {
		r.add("spec.picker.config.kind", "must be %s, or left out", pickerKind)
	}
}

// picking checks how a picker stands to the rest of the service.
func (r *report) picking(s ServiceSpec, graph []Component) {
	i := slices.IndexFunc(graph, func(c Component) bool { return c.Type == TypeEPP })
	if i < 0 {
		return
	}
	if len(s.Components) == 0 {
		r.add("spec.type", "an endpoint picker takes no request itself; make it one of spec.components, beside the one that does")
		return
	}
	picker, picked := s.PickerComponents()
	at, own := itemPath("spec.components", i), s.Components[i]
	var others []string
	for j, c := range graph {
		if c.Type != TypeEPP {
			others = append(others, c.Name)
		} else if j != i {
			r.add(itemPath("spec.components", j)+".type", "is a second endpoint picker, after %s; a service has one", clip(picker))
		}
	}
	switch {
	case len(others) == 0:
		r.add(at+".type", "an endpoint picker takes no request itself; add the component that does")
	case s.Front() == picker:
		r.add("spec.route.component", "names the endpoint picker, which takes no request itself; name another, or take it out")
	case picked != s.Front() && !slices.Contains(others, picked):
		r.add(at+".picker.component", "must name another component of the service; the nearest name is %q", clip(nearest(picked, others)))
	}
	if own.Route != nil {
		r.add(at+".route", "cannot lead to an endpoint picker; spec.route leads to the pods that it picks")
	}
	if own.Port != 0 && own.Port != pickerPort || own.ReadyPath != "" || own.Protocol == ProtocolHTTP {
		r.add(at, "an endpoint picker speaks gRPC on port %d and has its own probes; take out port, protocol and readyPath", pickerPort)
	}
	if s.Rollout != nil && s.Rollout.Canary != nil {
		r.add("spec.rollout.canary", "cannot share out the requests that an endpoint picker routes; take it out")
	}
}

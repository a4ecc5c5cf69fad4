package spec

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Runtime names a kind of server whose ports, probes and environment Slipway knows.
type Runtime string

// The runtimes that every installation has. One that an operator adds is called PREFIX/NAME.
const (
	RuntimeLlamaCpp          Runtime = "llama-cpp"
	RuntimeMLServer          Runtime = "mlserver"
	RuntimeSGLang            Runtime = "sglang"
	RuntimeTensorFlowServing Runtime = "tensorflow-serving"
	RuntimeTriton            Runtime = "triton"
	RuntimeVLLM              Runtime = "vllm"
	// RuntimeDynamo is NVIDIA Dynamo. It is no preset: it brings no image.
	RuntimeDynamo Runtime = "dynamo"
	// RuntimeNone lets a component do without the runtime that it would inherit.
	RuntimeNone Runtime = "none"
)

// Runtimes lists them.
func Runtimes() []Runtime {
	return []Runtime{RuntimeDynamo, RuntimeLlamaCpp, RuntimeMLServer, RuntimeSGLang, RuntimeTensorFlowServing, RuntimeTriton, RuntimeVLLM, RuntimeNone}
}

// IsCustom reports whether the name has the form of an operator's preset, PREFIX/NAME.
func (n Runtime) IsCustom() bool {
	prefix, name, _ := strings.Cut(string(n), "/")
	return len(validation.IsDNS1123Subdomain(prefix)) == 0 && len(validation.IsDNS1123Label(name)) == 0
}

// HasPreset reports whether the planner fills in the server's image, command and probes from its runtime. A picker takes none.
func (s ServiceSpec) HasPreset() bool {
	return s.Runtime != "" && s.Runtime != RuntimeNone && s.Runtime != RuntimeDynamo && s.Type != TypeEPP
}

// ComponentType is the part that a component plays.
type ComponentType string

// The types of component.
const (
	TypeFrontend ComponentType = "frontend"
	TypeWorker   ComponentType = "worker"
	TypePrefill  ComponentType = "prefill"
	TypeDecode   ComponentType = "decode"
	TypePlanner  ComponentType = "planner"
	// TypeEPP is an endpoint picker, which chooses a replica for each request that a gateway takes.
	TypeEPP ComponentType = "epp"
)

// ComponentTypes lists them.
func ComponentTypes() []ComponentType {
	return []ComponentType{TypeFrontend, TypeWorker, TypePrefill, TypeDecode, TypePlanner, TypeEPP}
}

func (r *report) runtime(s ServiceSpec, o Options) {
	r.runtimeName(s.Runtime, o)
	if s.Runtime == RuntimeDynamo {
		r.dynamo(s)
	} else if s.Dynamo != (Dynamo{}) {
		r.add("spec.dynamo", "needs runtime: %s", RuntimeDynamo)
	}
	if s.HasPreset() && s.hasBento() {
		r.add("spec.runtime", "cannot go with build.bento, which brings its own server; take one of them out")
	}
	oneOf(r, "spec.type", s.Type, ComponentTypes()...)
}

func (r *report) runtimeName(name Runtime, o Options) {
	known := append(Runtimes(), o.Runtimes...)
	if name == "" || slices.Contains(known, name) || o.Runtimes == nil && name.IsCustom() {
		return
	}
	var names []string
	for _, n := range known {
		names = append(names, string(n))
	}
	r.add("spec.runtime", "there is no runtime %q; the nearest known name is %q, and `slipway runtimes` lists them all", clip(string(name)), nearest(string(name), names))
}

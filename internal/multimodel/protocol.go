package multimodel

import "github.com/slipway-ml/slipway/pkg/spec"

// Traits is what the planner and the record need to know of a load protocol.
type Traits struct {
	// Downloads means that the server fetches a model's URI for itself.
	Downloads bool
	// Adapters means that a model need declare no memory, and that its served name may hold a slash.
	Adapters bool
	// PredictPath is where a model answers.
	PredictPath func(servedName string) string
}

func inferPath(name string) string { return "/v2/models/" + name + "/infer" }

// An adapter is chosen by the request's field "model".
func completionsPath(string) string { return "/v1/chat/completions" }

// TraitsOf describes a protocol that a document may name.
func TraitsOf(protocol spec.LoadProtocol) Traits {
	return map[spec.LoadProtocol]Traits{
		spec.LoadV2:          {PredictPath: inferPath},
		spec.LoadVLLMLoRA:    {Adapters: true, PredictPath: completionsPath},
		spec.LoadDynamoLoRA:  {Downloads: true, Adapters: true, PredictPath: completionsPath},
		spec.LoadKServeAgent: {Downloads: true, PredictPath: inferPath},
	}[protocol]
}

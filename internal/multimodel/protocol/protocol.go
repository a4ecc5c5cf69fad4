// Package protocol holds the ways to load a model into a running server: one adapter to a file.
package protocol

import (
	"path/filepath"
	"time"

	"github.com/slipway-ml/slipway/internal/multimodel"
	"github.com/slipway-ml/slipway/pkg/spec"
)

var adapters = map[spec.LoadProtocol]adapter{
	spec.LoadV2:          v2Adapter,
	spec.LoadVLLMLoRA:    vllmAdapter,
	spec.LoadDynamoLoRA:  dynamoAdapter,
	spec.LoadKServeAgent: kserveAdapter,
}

// adapter is all that is particular to one protocol.
type adapter struct {
	Traits
	// setup may give variables that the document has too.
	setup func(h host) Setup
	// configFiles may be nil.
	configFiles func(multimodel.Roster) map[string][]byte
	// isControl is given a path in lower case that starts and ends with a slash.
	isControl func(method, path string) bool
	connect   func(Endpoint) Client
}

// Traits is what the planner, the record and the agent need to know of a load protocol.
type Traits struct {
	// Downloads means that the server fetches a model's URI for itself.
	Downloads bool
	// Adapters means that a model need declare no memory, and that its served name may hold a slash.
	Adapters bool
	// Observes means that another program loads what [ConfigFiles] lists, so that a [Client] only waits for it.
	Observes bool
	// Lag is how long those files may take to reach that program.
	Lag time.Duration
	// PredictPath is where a model answers.
	PredictPath func(servedName string) string
}

// TraitsOf describes a protocol that a document may name.
func TraitsOf(p spec.LoadProtocol) Traits { return adapters[p].Traits }

// Repository is $MODEL_REPOSITORY, within the directory that an agent shares with its server.
func Repository(dir string) string { return filepath.Join(dir, "models") }

// ConfigFiles is what the target is to keep in the configDir of [SetupOf], by name. Most protocols have none.
func ConfigFiles(p spec.LoadProtocol, r multimodel.Roster) map[string][]byte {
	if files := adapters[p].configFiles; files != nil {
		return files(r)
	}
	return nil
}

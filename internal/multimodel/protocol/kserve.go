package protocol

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-ml/slipway/internal/multimodel"
)

// kserveAdapter leaves the work to KServe's agent, which follows models.json and reports nothing.
var kserveAdapter = adapter{
	Traits:      Traits{Downloads: true, Observes: true, Lag: 90 * time.Second, PredictPath: inferPath},
	setup:       kserveSetup,
	configFiles: kserveConfig,
	isControl:   isRepositoryCall,
	connect:     func(at Endpoint) Client { return kserve{v2{at}} },
}

func kserveSetup(h host) Setup {
	setup := v2Setup(h)
	// KServe's agent loads nothing again when the server restarts.
	delete(setup.Env, "MLSERVER_LOAD_MODELS_AT_STARTUP")
	var line commandLine
	for _, sidecar := range h.spec.Sidecars {
		if sidecar.Name == "agent" {
			line = slices.Concat(sidecar.Command, sidecar.Args)
		}
	}
	setup.AgentArgs = line.lacking("--enable-puller", "--config-dir="+h.configDir, "--model-dir="+h.repository)
	return setup
}

type kserveSpec struct {
	StorageURI string `json:"storageUri"`
	Framework  string `json:"framework"`
	Memory     string `json:"memory"`
}

// kserveSpecOf spells the memory as KServe's agent will write it back.
func kserveSpecOf(e multimodel.Entry) kserveSpec {
	memory, _ := resource.ParseQuantity(cmp.Or(e.Memory, "0")) // The document has been checked.
	return kserveSpec{e.URI, e.Framework, memory.String()}
}

func kserveConfig(r multimodel.Roster) map[string][]byte {
	type element struct {
		Name string     `json:"modelName"`
		Spec kserveSpec `json:"modelSpec"`
	}
	elements := make([]element, len(r.Models))
	for i, e := range r.Models {
		elements[i] = element{e.ServedName, kserveSpecOf(e)}
	}
	slices.SortFunc(elements, func(a, b element) int { return strings.Compare(a.Name, b.Name) })
	data, _ := json.Marshal(elements) // It holds only text.
	return map[string][]byte{"models.json": data}
}

type kserve struct{ v2 }

const kserveHint = `; see the log of the sidecar "agent"`

// downloaded returns the specs in the markers that KServe's agent leaves after a download.
func (c kserve) downloaded(name string) (specs []kserveSpec) {
	files, _ := os.ReadDir(filepath.Join(c.Repository, name)) // With no directory there is no marker.
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), "SUCCESS.") {
			continue
		}
		var s kserveSpec
		if data, err := os.ReadFile(filepath.Join(c.Repository, name, file.Name())); err == nil && json.Unmarshal(data, &s) == nil {
			specs = append(specs, s)
		}
	}
	return specs
}

// Load relies on the order of KServe's agent, which unloads the old weights before it downloads the new.
func (c kserve) Load(ctx context.Context, e multimodel.Entry) error {
	want := kserveSpecOf(e)
	err := until(ctx, "KServe's agent has not downloaded the model"+kserveHint, func() (bool, error) {
		return slices.Contains(c.downloaded(e.ServedName), want), nil
	})
	if err != nil {
		return err
	}
	return until(ctx, "KServe's agent downloaded the model, and it is not ready"+kserveHint+" and the server's", func() (bool, error) {
		return c.Has(ctx, e.ServedName)
	})
}

func (c kserve) Unload(ctx context.Context, name string) error {
	return until(ctx, "KServe's agent has not removed the model"+kserveHint, func() (bool, error) {
		if len(c.downloaded(name)) > 0 {
			return false, nil
		}
		has, err := c.Has(ctx, name)
		return !has && err == nil, err
	})
}

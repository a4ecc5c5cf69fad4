package protocol

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/slipway-ml/slipway/internal/multimodel"
)

// vllmAdapter loads LoRA adapters into vLLM's OpenAI server.
var vllmAdapter = adapter{
	Traits: Traits{Adapters: true, PredictPath: completionsPath},
	setup: func(h host) Setup {
		setup := Setup{Env: map[string]string{"VLLM_ALLOW_RUNTIME_LORA_UPDATING": "True"}}
		if h.line.extensible() {
			setup.Args = h.line.lacking("--enable-lora")
		}
		return setup
	},
	isControl: func(method, path string) bool {
		// /adapters is the same pair of calls, as SageMaker spells them.
		return strings.HasSuffix(path, "/load_lora_adapter/") || strings.HasSuffix(path, "/unload_lora_adapter/") ||
			method != http.MethodGet && strings.HasPrefix(path, "/adapters/")
	},
	connect: func(at Endpoint) Client { return vllm{at} },
}

// An adapter is chosen by the request's field "model".
func completionsPath(string) string { return "/v1/chat/completions" }

type vllm struct{ Endpoint }

func (c vllm) Load(ctx context.Context, e multimodel.Entry) error {
	load := func(inPlace bool) error {
		body := object{"lora_name": e.ServedName, "lora_path": filepath.Join(c.Repository, e.ServedName)}
		if inPlace {
			body["load_inplace"] = true
		}
		_, err := c.call(ctx, http.MethodPost, c.Server+"/v1/load_lora_adapter", body)
		return err
	}
	const taken = "already been loaded"
	if err := load(false); !strings.Contains(refused(err).Words, taken) {
		return err
	}
	// An older release ignores the field, or refuses it by name.
	if err := load(true); !strings.Contains(refused(err).Words, taken) && !strings.Contains(refused(err).Words, "load_inplace") {
		return err
	}
	if err := c.Unload(ctx, e.ServedName); err != nil {
		return err
	}
	return load(false)
}

func (c vllm) Unload(ctx context.Context, name string) error {
	_, err := c.call(ctx, http.MethodPost, c.Server+"/v1/unload_lora_adapter", object{"lora_name": name})
	return confirmUnload(ctx, c, name, err)
}

func (c vllm) Has(ctx context.Context, name string) (bool, error) { return listed(ctx, c, name) }

func (c vllm) List(ctx context.Context) (map[string]bool, error) {
	body, err := c.call(ctx, http.MethodGet, c.Server+"/v1/models", nil)
	if err != nil {
		return nil, err
	}
	var list struct{ Data []struct{ ID, Parent string } }
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, fmt.Errorf("/v1/models is not a list of models: %w", err)
	}
	names := map[string]bool{}
	for _, m := range list.Data {
		if m.Parent != "" {
			names[m.ID] = true
		}
	}
	return names, nil
}

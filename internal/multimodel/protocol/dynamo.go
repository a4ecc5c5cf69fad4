package protocol

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/slipway-ml/slipway/internal/multimodel"
)

// dynamoAdapter has a Dynamo worker download and load LoRA adapters, through its system port.
var dynamoAdapter = adapter{
	Traits: Traits{Downloads: true, Adapters: true, PredictPath: completionsPath},
	setup:  dynamoSetup,
	isControl: func(method, path string) bool {
		return method != http.MethodGet && strings.Contains(path, "/v1/loras/")
	},
	connect: func(at Endpoint) Client { return dynamo{at} },
}

func dynamoSetup(h host) Setup {
	setup := Setup{
		SystemPortVariable: "DYN_SYSTEM_PORT", SystemPort: 9090,
	}
	for _, own := range h.spec.Env {
		if port, err := strconv.Atoi(own.Value); own.Name == setup.SystemPortVariable && err == nil && port > 0 {
			setup.SystemPort = port
		}
	}
	setup.Env = map[string]string{"DYN_LORA_ENABLED": "true", "DYN_LORA_PATH": h.repository, setup.SystemPortVariable: strconv.Itoa(setup.SystemPort)}
	if h.line.runs("dynamo.vllm") && h.line.extensible() {
		setup.Args = h.line.lacking("--enable-lora")
	}
	return setup
}

type dynamo struct{ Endpoint }

// ask also takes a 200 whose body says "error" as a refusal.
func (c dynamo) ask(ctx context.Context, method, path string, body object) ([]byte, error) {
	answer, err := c.call(ctx, method, c.System+"/v1/loras"+path, body)
	var outcome struct{ Status string }
	if json.Unmarshal(answer, &outcome) == nil && outcome.Status == "error" {
		return nil, refusal(http.StatusOK, answer)
	}
	return answer, err
}

func (c dynamo) Load(ctx context.Context, e multimodel.Entry) error {
	// A worker that has the name reports success, and keeps the weights that it has.
	has, err := c.Has(ctx, e.ServedName)
	if has {
		err = c.Unload(ctx, e.ServedName)
	}
	if err != nil {
		return err
	}
	if _, err := c.ask(ctx, http.MethodPost, "", object{"lora_name": e.ServedName, "source": object{"uri": e.URI}}); err != nil {
		return err
	}
	return until(ctx, "the worker took the load, and does not list the adapter", func() (bool, error) { return c.Has(ctx, e.ServedName) })
}

func (c dynamo) Unload(ctx context.Context, name string) error {
	_, err := c.ask(ctx, http.MethodDelete, "/"+name, nil)
	return confirmUnload(ctx, c, name, err)
}

func (c dynamo) Has(ctx context.Context, name string) (bool, error) { return listed(ctx, c, name) }

func (c dynamo) List(ctx context.Context) (map[string]bool, error) {
	body, err := c.ask(ctx, http.MethodGet, "", nil)
	if err != nil {
		return nil, err
	}
	var list struct{ Loras map[string]json.RawMessage }
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, fmt.Errorf("/v1/loras is not a list of adapters: %w", err)
	}
	names := map[string]bool{}
	for name := range list.Loras {
		names[name] = true
	}
	return names, nil
}

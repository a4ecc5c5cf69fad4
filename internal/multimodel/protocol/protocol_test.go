package protocol

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/multimodel"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func TestEveryProtocolHasAnAdapter(t *testing.T) {
	for _, p := range spec.LoadProtocols() {
		if a := adapters[p]; a.PredictPath == nil || a.setup == nil || a.isControl == nil || a.connect == nil {
			t.Errorf("the adapter of %s is incomplete", p)
		}
	}
}

func TestFlagsAreAddedOnlyWhereTheyAreLackingAndWouldArrive(t *testing.T) {
	for _, c := range []struct {
		protocol   spec.LoadProtocol
		line, want string
	}{
		{spec.LoadV2, "/opt/bin/tritonserver", "--model-control-mode=explicit --strict-readiness=false --model-repository=/d/models"},
		{spec.LoadV2, "tritonserver --model-control-mode explicit --model-store=/x --strict-readiness=true", ""},
		{spec.LoadV2, "mlserver start", ""},
		{spec.LoadVLLMLoRA, "--model qwen", "--enable-lora"},
		{spec.LoadVLLMLoRA, "vllm serve --enable_lora", ""},
		{spec.LoadVLLMLoRA, "vllm serve --no-enable-lora", ""},
		{spec.LoadVLLMLoRA, "vllm serve --enable-lora-bias", "--enable-lora"},
		{spec.LoadVLLMLoRA, "", ""},
		{spec.LoadVLLMLoRA, "/bin/sh -c script", ""},
		{spec.LoadDynamoLoRA, "python -m dynamo.vllm", "--enable-lora"},
		{spec.LoadDynamoLoRA, "python -m dynamo.frontend", ""},
	} {
		setup := SetupOf(spec.ServiceSpec{Args: strings.Fields(c.line), MultiModel: &spec.MultiModel{Protocol: c.protocol}}, "/d", "/c")
		if got := strings.Join(setup.Args, " "); got != c.want || setup.Env[RepositoryVariable] != "/d/models" {
			t.Errorf("%s %q gets %q and %v, want %q", c.protocol, c.line, got, setup.Env, c.want)
		}
	}
}

func TestTheDocumentsOwnSettingsWin(t *testing.T) {
	s := spec.ServiceSpec{MultiModel: &spec.MultiModel{Protocol: spec.LoadDynamoLoRA}}
	if got := SetupOf(s, "/d", "/c"); got.Env["DYN_SYSTEM_PORT"] != "9090" || got.SystemPort != 9090 || got.Env["DYN_LORA_PATH"] != "/d/models" {
		t.Errorf("by default: %+v", got)
	}
	s.Env = []corev1.EnvVar{{Name: "DYN_SYSTEM_PORT", Value: "8081"}, {Name: "DYN_LORA_PATH", Value: "/cache"}}
	if got := SetupOf(s, "/d", "/c"); got.SystemPort != 8081 || fmt.Sprint(got.Env) != "map[DYN_LORA_ENABLED:true MODEL_REPOSITORY:/d/models]" {
		t.Errorf("with its own variables: %+v", got)
	}
	s.MultiModel.Protocol, s.Sidecars = spec.LoadKServeAgent, make([]spec.Sidecar, 1)
	s.Sidecars[0].Name, s.Sidecars[0].Args = "agent", []string{"-enable-puller"}
	if got := SetupOf(s, "/d", "/c").AgentArgs; !slices.Equal(got, []string{"--config-dir=/c", "--model-dir=/d/models"}) {
		t.Errorf("KServe's agent gets %q", got)
	}
}

func TestModelsJSONIsKServes(t *testing.T) {
	roster := multimodel.Roster{Models: []multimodel.Entry{
		{ServedName: "m2", URI: "s3://b/q"}, {ServedName: "m1", URI: "gs://b/p", Framework: "sklearn", Memory: "0.25Gi", Attempt: "7"},
	}}
	want := `[{"modelName":"m1","modelSpec":{"storageUri":"gs://b/p","framework":"sklearn","memory":"256Mi"}},` +
		`{"modelName":"m2","modelSpec":{"storageUri":"s3://b/q","framework":"","memory":"0"}}]`
	if got := string(ConfigFiles(spec.LoadKServeAgent, roster)["models.json"]); got != want {
		t.Errorf("got %s", got)
	}
	if got := ConfigFiles(spec.LoadV2, roster); got != nil {
		t.Errorf("v2 has %q", got)
	}
}

func TestControlRoutesAreKnownHoweverTheyAreSpelt(t *testing.T) {
	repository := map[string]bool{
		"POST /v2/repository/models/a/load":                                             true,
		"POST /v2/repository/models/a/unload/?x=1":                                      true,
		"POST //v2//repository///models/a/load":                                         true,
		"POST /v2/models/../repository/./models/a/load":                                 true,
		"POST /v2/repository/models/../load":                                            true,
		"POST /v2/models/%2e%2E/%72epository%2Fmodels/a/load":                           true,
		"POST /v2/%2572epository/models/a%25zz/load":                                    true,
		"POST /V2/Repository;x/MODELS/a/load":                                           true,
		"POST /prefix/v2%5Crepository/models/a/load":                                    true,
		"POST http://host/v2/repository/models/a/load":                                  true,
		"POST /inference.GRPCInferenceService/RepositoryModelLoad":                      true,
		"POST /inference.model_repository.ModelRepositoryService/RepositoryModelUnload": true,
		"POST /inference.GRPCInferenceService/ModelInfer":                               false,
		"POST /v2/repository/index":                                                     false,
		"POST /v2/models/load/infer":                                                    false,
		"POST /v2/models/repository/infer?next=/v2/repository/models/a/load":            false,
		"GET /": false,
	}
	for protocol, cases := range map[spec.LoadProtocol]map[string]bool{
		spec.LoadV2: repository, spec.LoadKServeAgent: repository,
		spec.LoadVLLMLoRA: {
			"POST /v1/load_lora_adapter": true, "POST /v1/x/..//unload%5Flora_adapter/": true, "POST /adapters": true, "DELETE /adapters/a": true,
			"POST /v1/chat/completions": false, "GET /v1/models": false,
		},
		spec.LoadDynamoLoRA: {"POST /v1/loras": true, "DELETE /v1//LORAS/acme/sql": true, "GET /v1/loras": false, "POST /v1/completions": false},
	} {
		for line, want := range cases {
			r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(line + " HTTP/1.1\r\nHost: host\r\n\r\n")))
			if err != nil {
				t.Fatal(err)
			}
			if got := IsControl(protocol, r); got != want {
				t.Errorf("%s: IsControl(%s) = %v", protocol, line, got)
			}
		}
	}
}

func TestA200ToALoadIsNotYetProof(t *testing.T) {
	var asked atomic.Int32
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v2/repository/index":
			fmt.Fprint(w, `[{"name": "slow", "state": "LOADING"}, {"name": "broken", "state": "UNAVAILABLE", "reason": "no backend"}]`)
		case "/v2/models/slow/ready":
			fmt.Fprintf(w, `{"ready": %v}`, asked.Add(1) > 2)
		case "/v2/models/broken/ready":
			w.WriteHeader(http.StatusBadRequest)
		case "/v2/models/never/ready":
			cancel()
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer server.Close()
	c := Connect(spec.LoadV2, Endpoint{HTTP: server.Client(), Server: server.URL})
	if err := c.Load(ctx, multimodel.Entry{ServedName: "slow"}); err != nil || asked.Load() != 3 {
		t.Errorf("slow: %v after %d looks", err, asked.Load())
	}
	if err := c.Load(ctx, multimodel.Entry{ServedName: "broken"}); !strings.Contains(refused(err).Words, "no backend") {
		t.Errorf("broken: %v", err)
	}
	if err := c.Load(ctx, multimodel.Entry{ServedName: "never"}); !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "has not become ready") {
		t.Errorf("never: %v", err)
	}
}

package protocoltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/slipway-ml/slipway/pkg/spec"
)

// VLLM knows load_inplace. OldVLLM ignores it, and puts an error's fields at the top.
var (
	VLLM    = Kind{Name: "vllm", Protocol: spec.LoadVLLMLoRA, Seamless: true, routes: func(p *process) { vllm(p, true) }}
	OldVLLM = Kind{Name: "old-vllm", Protocol: spec.LoadVLLMLoRA, routes: func(p *process) { vllm(p, false) }}
)

type loraRequest struct {
	Name    string `json:"lora_name"`
	Path    string `json:"lora_path"`
	InPlace bool   `json:"load_inplace"`
	Source  struct{ URI string }
	Model   string
}

func readLoRA(r *http.Request) (req loraRequest) {
	_ = json.NewDecoder(r.Body).Decode(&req) // What is missing is refused.
	return req
}

func vllm(p *process, recent bool) {
	p.serveCompletions()
	refuse := func(w http.ResponseWriter, status int, kind, message string) {
		body := object{"message": message, "type": kind, "code": status}
		if recent {
			body = object{"error": body}
		}
		reply(w, status, body)
	}
	p.HandleFunc("POST /v1/load_lora_adapter", func(w http.ResponseWriter, r *http.Request) {
		req := readLoRA(r)
		if req.Name == "" || req.Path == "" {
			refuse(w, http.StatusBadRequest, "InvalidUserInput", "lora_name and lora_path are required")
			return
		}
		if p.has(req.Name) && (!recent || !req.InPlace) {
			refuse(w, http.StatusBadRequest, "InvalidUserInput", "The lora adapter '"+req.Name+"' has already been loaded.")
			return
		}
		defer p.begin(req.Name)()
		switch err := p.load(req.Name, req.Path); {
		case errors.Is(err, fs.ErrNotExist):
			refuse(w, http.StatusNotFound, "NotFoundError", "no adapter found")
		case err != nil:
			refuse(w, http.StatusInternalServerError, "InternalServerError", err.Error())
		default:
			fmt.Fprint(w, "Success: added")
		}
	})
	p.HandleFunc("POST /v1/unload_lora_adapter", func(w http.ResponseWriter, r *http.Request) {
		if _, had := p.models.LoadAndDelete(readLoRA(r).Name); !had {
			refuse(w, http.StatusNotFound, "NotFoundError", "the adapter cannot be found")
			return
		}
		fmt.Fprint(w, "Success: removed")
	})
	p.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		data := []object{{"id": "base", "parent": nil}}
		for name := range p.models.Range {
			data = append(data, object{"id": name, "parent": "base"})
		}
		reply(w, http.StatusOK, object{"object": "list", "data": data})
	})
}

// Dynamo downloads for itself, and reports success for a name that it has, whatever the URI.
var Dynamo = Kind{Name: "dynamo", Protocol: spec.LoadDynamoLoRA, routes: func(p *process) {
	p.serveCompletions()
	outcome := func(w http.ResponseWriter, err error) {
		if err != nil {
			reply(w, http.StatusInternalServerError, object{"status": "error", "message": err.Error()})
			return
		}
		reply(w, http.StatusOK, object{"status": "success"})
	}
	p.HandleFunc("POST /v1/loras", func(w http.ResponseWriter, r *http.Request) {
		req := readLoRA(r)
		defer p.begin(req.Name)()
		var err error
		if !p.has(req.Name) {
			err = p.take(req.Name, download(req.Source.URI))
		}
		outcome(w, err)
	})
	p.HandleFunc("DELETE /v1/loras/{name...}", func(w http.ResponseWriter, r *http.Request) {
		var err error
		if _, had := p.models.LoadAndDelete(r.PathValue("name")); !had {
			err = errors.New("the adapter was not found")
		}
		outcome(w, err)
	})
	p.HandleFunc("GET /v1/loras", func(w http.ResponseWriter, _ *http.Request) {
		loras := object{}
		for name := range p.models.Range {
			loras[fmt.Sprint(name)] = len(loras) + 1
		}
		reply(w, http.StatusOK, object{"status": "success", "loras": loras, "count": len(loras)})
	})
}}

func (p *process) serveCompletions() {
	p.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		if label, ok := p.models.Load(readLoRA(r).Model); ok {
			reply(w, http.StatusOK, object{"choices": []object{{"text": label}}})
			return
		}
		reply(w, http.StatusNotFound, object{"error": object{"message": "the model does not exist"}})
	})
}

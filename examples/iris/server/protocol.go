package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"net/http"
	"slices"
	"strconv"
)

const (
	modelName       = "iris"
	maxRequestBytes = 1 << 20
	maxRepeat       = 1_000_000
)

type tensor struct {
	Name     string `json:"name"`
	Datatype string `json:"datatype"`
	Shape    []int  `json:"shape"`
	Data     any    `json:"data,omitempty"`
}

type inferRequest struct {
	ID      string   `json:"id"`
	Inputs  []tensor `json:"inputs"`
	Outputs []tensor `json:"outputs"`
}

type inferResponse struct {
	ModelName string   `json:"model_name"`
	ID        string   `json:"id,omitempty"`
	Outputs   []tensor `json:"outputs"`
}

type object = map[string]any

func newHandler(models *repository) http.Handler {
	mux := http.NewServeMux()
	route := func(method, path string, handler http.HandlerFunc) {
		mux.HandleFunc(method+" "+path, handler)
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", method)
			reply(w, http.StatusMethodNotAllowed, object{"error": "use " + method})
		})
	}
	get := func(path string, body object) {
		route(http.MethodGet, path, func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, body) })
	}
	extensions := []string{}
	if models.dir != "" {
		extensions = append(extensions, "model_repository")
		route(http.MethodPost, "/v2/repository/index", models.serveIndex)
		route(http.MethodPost, "/v2/repository/models/{name}/load", models.serveLoad)
		route(http.MethodPost, "/v2/repository/models/{name}/unload", models.serveUnload)
	}
	get("/v2", object{"name": "iris-server", "version": "1", "extensions": extensions})
	get("/v2/health/live", object{"live": true})
	get("/v2/health/ready", object{"ready": true})
	const modelPath = "/v2/models/{name}"
	route(http.MethodGet, modelPath, models.with(model.serveMetadata))
	route(http.MethodGet, modelPath+"/ready", models.with(model.serveReady))
	route(http.MethodPost, modelPath+"/infer", models.with(model.serveInfer))
	route(http.MethodPost, modelPath+"/infer_stream", models.with(model.serveStream))
	mux.HandleFunc("/", models.serveNotFound)
	return mux
}

func (m model) serveReady(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, object{"name": m.name, "ready": true})
}

func (m model) serveMetadata(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, object{
		"name":     m.name,
		"platform": "softmax_regression",
		"inputs":   []tensor{{Name: "measurements", Datatype: "FP32", Shape: []int{-1, features}}},
		"outputs":  m.outputs(-1, nil, nil),
	})
}

func (m model) outputs(rows int, species, probabilities any) []tensor {
	return []tensor{
		{Name: "species", Datatype: "BYTES", Shape: []int{rows}, Data: species},
		{Name: "probabilities", Datatype: "FP32", Shape: []int{rows, len(m.Classes)}, Data: probabilities},
	}
}

func (m model) serveInfer(w http.ResponseWriter, r *http.Request) {
	if response, ok := m.answer(w, r); ok {
		reply(w, http.StatusOK, response)
	}
}

// serveStream sends the answer ?repeat=N times as server-sent events, as a language model
// sends tokens. It goes at the client's pace: one that stops reading holds the stream open.
func (m model) serveStream(w http.ResponseWriter, r *http.Request) {
	repeat, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("repeat"), "1"))
	if err != nil || repeat < 1 || repeat > maxRepeat {
		reply(w, http.StatusBadRequest, object{"error": fmt.Sprintf("repeat must be a number from 1 to %d", maxRepeat)})
		return
	}
	response, ok := m.answer(w, r)
	if !ok {
		return
	}
	data, _ := json.Marshal(response) // It holds only text and finite numbers.
	w.Header().Set("Content-Type", "text/event-stream")
	out := bufio.NewWriterSize(w, 64<<10)
	for event := fmt.Sprintf("data: %s\n\n", data); repeat > 0 && err == nil; repeat-- {
		_, err = out.WriteString(event)
	}
	fmt.Fprint(out, "data: [DONE]\n\n")
	if err := out.Flush(); err != nil {
		log.Printf("cannot finish a stream: %v", err)
	}
}

// answer refuses a bad request itself.
func (m model) answer(w http.ResponseWriter, r *http.Request) (_ inferResponse, ok bool) {
	response, err := m.infer(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		reply(w, http.StatusRequestEntityTooLarge, object{"error": "the request is larger than 1 MiB"})
	} else if err != nil {
		reply(w, http.StatusBadRequest, object{"error": err.Error()})
	}
	return response, err == nil
}

func (m model) infer(body io.Reader) (inferResponse, error) {
	var request inferRequest
	if err := json.NewDecoder(body).Decode(&request); err != nil {
		return inferResponse{}, fmt.Errorf("the body is not an inference request: %w", err)
	}
	values, err := measurements(request.Inputs)
	if err != nil {
		return inferResponse{}, err
	}
	var species []string
	var probabilities []float32
	for x := range slices.Chunk(values, features) {
		class, p := m.predict(x)
		species, probabilities = append(species, class), append(probabilities, p...)
	}
	outputs, err := choose(m.outputs(len(species), species, probabilities), request.Outputs)
	return inferResponse{ModelName: m.name, ID: request.ID, Outputs: outputs}, err
}

// measurements returns the one input's values, row by row. The input may have any name.
func measurements(inputs []tensor) ([]float64, error) {
	if len(inputs) != 1 {
		return nil, fmt.Errorf("want one input, got %d", len(inputs))
	}
	in := inputs[0]
	if in.Datatype != "FP32" && in.Datatype != "FP64" {
		return nil, fmt.Errorf("datatype is %q; want FP32 or FP64", in.Datatype)
	}
	values, err := flatten(in.Data)
	if err != nil {
		return nil, err
	}
	shape := in.Shape
	if len(shape) == 1 {
		shape = []int{1, shape[0]}
	}
	if len(shape) != 2 || shape[0] < 1 || shape[1] != features {
		return nil, fmt.Errorf("shape is %v; want [N, %d]", in.Shape, features)
	}
	if len(values)%features != 0 || len(values)/features != shape[0] {
		return nil, fmt.Errorf("data has %d values, which does not fit shape %v", len(values), in.Shape)
	}
	return values, nil
}

// flatten takes a list of numbers or a list of rows.
func flatten(data any) ([]float64, error) {
	items, _ := data.([]any)
	var values []float64
	for _, item := range items {
		row, nested := item.([]any)
		if !nested {
			row = []any{item}
		} else if len(row) != features {
			return nil, fmt.Errorf("a row of data has %d values; want %d", len(row), features)
		}
		for _, cell := range row {
			v, ok := cell.(float64)
			if !ok || math.Abs(v) > math.MaxFloat32 {
				return nil, errors.New("data must hold only numbers within the range of FP32")
			}
			values = append(values, v)
		}
	}
	return values, nil
}

// choose returns the outputs that a request names, or all if it names none.
func choose(all, wanted []tensor) ([]tensor, error) {
	if len(wanted) == 0 {
		return all, nil
	}
	var chosen []tensor
	for _, want := range wanted {
		i := slices.IndexFunc(all, func(t tensor) bool { return t.Name == want.Name })
		if i < 0 {
			return nil, fmt.Errorf("no output %q; there are species and probabilities", want.Name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if err := json.NewEncoder(w).Encode(body); err != nil {
		log.Printf("cannot reply: %v", err)
	}
}

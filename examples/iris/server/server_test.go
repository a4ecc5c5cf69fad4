package main

import (
	"context"
	"encoding/json"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const inferPath = "/v2/models/iris/infer"

func load(t *testing.T, dir string) model {
	t.Helper()
	m, err := loadModel(dir)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func weightsDir(t *testing.T, content string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "weights.json"), []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return dir
}

func call(m model, method, path, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	newHandler(&repository{models: map[string]model{modelName: m}}).ServeHTTP(w, httptest.NewRequest(method, path, strings.NewReader(body)))
	return w
}

func TestTheRepositoryLoadsReloadsAndUnloads(t *testing.T) {
	good, err := os.ReadFile("../model/weights.json")
	if err != nil {
		t.Fatal(err)
	}
	dir := weightsDir(t, string(good))
	name, handler := filepath.Base(dir), newHandler(newRepository(filepath.Dir(dir)))
	expect := func(line string, status int, words string) {
		t.Helper()
		method, path, _ := strings.Cut(strings.ReplaceAll(line, "NAME", name), " ")
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(method, path, strings.NewReader(input("[4]", "[5.1,3.5,1.4,0.2]"))))
		if w.Code != status || !strings.Contains(w.Body.String(), strings.ReplaceAll(words, "NAME", name)) {
			t.Errorf("%s: %d %s", line, w.Code, w.Body)
		}
	}
	expect("GET /v2/models/NAME/ready", 404, "index")
	expect("POST /v2/repository/models/NAME/load", 200, "")
	expect("POST /v2/repository/index", 200, `[{"name":"NAME","state":"READY"}]`)
	expect("GET /v2/models/NAME", 200, `"name":"NAME"`)
	if err := os.WriteFile(filepath.Join(dir, "weights.json"), []byte("{}"), 0o644); err != nil {
		t.Fatal(err)
	}
	expect("POST /v2/repository/models/NAME/load", 400, "two or more classes")
	expect("POST /v2/models/NAME/infer", 200, "setosa")
	expect("POST /v2/repository/models/..%2Fx/load", 400, "not a model's name")
	expect("POST /v2/repository/models/NAME/unload", 200, "")
	expect("POST /v2/models/NAME/infer", 404, "")
	expect("POST /v2/repository/index", 200, "[]")
}

func input(shape, data string) string {
	return `{"inputs":[{"name":"x","datatype":"FP32","shape":` + shape + `,"data":` + data + `}]}`
}

func TestProtocol(t *testing.T) {
	m := load(t, "../model")
	sample, err := os.ReadFile("../request.json")
	if err != nil {
		t.Fatal(err)
	}
	with := func(fields string) string { return "{" + fields + "," + string(sample[1:]) }
	for _, tt := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"GET", "/v2", "", 200, `"extensions":[]`},
		{"GET", "/v2/health/live", "", 200, `"live":true`},
		{"GET", "/v2/health/ready", "", 200, `"ready":true`},
		{"GET", "/v2/models/iris/ready", "", 200, `"ready":true`},
		{"GET", "/v2/models/iris", "", 200, `{"name":"probabilities","datatype":"FP32","shape":[-1,3]}`},
		{"GET", "/v2/models/rose/ready", "", 404, `"error"`},
		{"GET", inferPath, "", 405, "use POST"},
		{"POST", inferPath, string(sample), 200, `{"name":"species","datatype":"BYTES","shape":[1],"data":["setosa"]}`},
		{"POST", inferPath, input("[2,4]", "[7,3.2,4.7,1.4,6.3,3.3,6,2.5]"), 200, `["versicolor","virginica"]`},
		{"POST", inferPath, input("[2,4]", "[[7,3.2,4.7,1.4],[6.3,3.3,6,2.5]]"), 200, `["versicolor","virginica"]`},
		{"POST", inferPath, input("[4]", "[0,0,0,1e38]"), 200, `[0,0,1]`},
		{"POST", inferPath, with(`"id":"7","outputs":[{"name":"probabilities"}]`), 200, `"id":"7","outputs":[{"name":"probabilities"`},
		{"POST", inferPath, with(`"outputs":[{"name":"height"}]`), 400, "no output"},
		{"POST", inferPath + "_stream?repeat=0", string(sample), 400, "repeat must be"},
		{"POST", inferPath + "_stream", "{}", 400, "one input"},
		{"POST", inferPath, "flowers", 400, "not an inference request"},
		{"POST", inferPath, "{}", 400, "one input"},
		{"POST", inferPath, strings.Replace(string(sample), "FP32", "BYTES", 1), 400, "datatype"},
		{"POST", inferPath, input("[1,3]", "[1,2,3]"), 400, "want [N, 4]"},
		{"POST", inferPath, input("[2,4]", "[1,2,3,4]"), 400, "does not fit"},
		{"POST", inferPath, input("[2,4]", "[[1,2,3],[4,5,6,7,8]]"), 400, "a row"},
		{"POST", inferPath, input("[1,4]", "[1,2,null,4]"), 400, "only numbers"},
		{"POST", inferPath, strings.Repeat(" ", maxRequestBytes+1), 413, "1 MiB"},
	} {
		w := call(m, tt.method, tt.path, tt.body)
		if w.Code != tt.status || !strings.Contains(w.Body.String(), tt.want) || !json.Valid(w.Body.Bytes()) {
			t.Errorf("%s %s %.80s: got %d %s, want %d with %s", tt.method, tt.path, tt.body, w.Code, w.Body, tt.status, tt.want)
		}
	}
}

func TestStream(t *testing.T) {
	got := call(load(t, "../model"), "POST", inferPath+"_stream?repeat=3", input("[4]", "[5.1,3.5,1.4,0.2]")).Body.String()
	if strings.Count(got, `["setosa"]`) != 3 || !strings.HasSuffix(got, "}\n\ndata: [DONE]\n\n") {
		t.Errorf("got %s", got)
	}
}

func TestTheAnswerComesFromTheWeights(t *testing.T) {
	m := load(t, weightsDir(t, `{"classes":["daisy","rose"],"weights":[[0,0,0,0],[1,0,0,0]],"bias":[0,0]}`))
	class, p := m.predict([]float64{math.Log(3), 0, 0, 0})
	if class != "rose" || p[0] != 0.25 || p[1] != 0.75 {
		t.Errorf("got %s %v, want rose [0.25 0.75]", class, p)
	}
}

func TestBadWeightsStopTheServer(t *testing.T) {
	for dir, want := range map[string]string{
		"":                  "--model",
		t.TempDir():         "cannot read the weights",
		weightsDir(t, "{"):  "bad weights",
		weightsDir(t, "{}"): "two or more classes",
		weightsDir(t, `{"classes":["a","b"],"weights":[[1],[2]],"bias":[0,0]}`): "4 weights",
	} {
		if err := run(dir, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestShutdownFinishesARequestInFlight(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	done := make(chan error, 1)
	go func() {
		done <- serve(ctx, listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			stop()
			// Answer only once shutdown has closed the listener.
			for range time.Tick(time.Millisecond) {
				if listener.(*net.TCPListener).SetDeadline(time.Time{}) != nil {
					break
				}
			}
			w.WriteHeader(http.StatusAccepted)
		}))
	}()
	response, err := http.Get("http://" + listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if err := <-done; err != nil || response.StatusCode != http.StatusAccepted {
		t.Errorf("serve returned %v and the request got %s", err, response.Status)
	}
}

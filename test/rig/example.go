package rig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func exampleFile(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(Root(), "examples", "iris", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// WriteFile writes a file and its directories, and returns its path.
func WriteFile[Text string | []byte](t testing.TB, path string, content Text) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// Example lays the example out in a new directory, as `make example` leaves it:
// service.yaml, build/server and model/weights.json.
func Example(t testing.TB) (dir string) {
	t.Helper()
	dir = t.TempDir()
	server, err := os.ReadFile(ServerBinary())
	if err != nil {
		t.Fatal(err)
	}
	// A child that another test forks now would hold the file open for writing, so it is never run from here.
	WriteFile(t, filepath.Join(dir, "build", "server"), server)
	WriteFile(t, filepath.Join(dir, "service.yaml"), exampleFile(t, "service.yaml"))
	WriteFile(t, filepath.Join(dir, "model", "weights.json"), Weights(t, "setosa"))
	return dir
}

// Weights are the example's, with which [Predict] gives the answer asked for.
func Weights(t testing.TB, answer string) []byte {
	t.Helper()
	return bytes.ReplaceAll(exampleFile(t, "model/weights.json"), []byte("setosa"), []byte(answer))
}

// Predict asks the example's server about a setosa. A host, if not empty, goes in the Host header.
func Predict(url, host string) (string, error) {
	return Infer(irisURL(url, "infer"), host)
}

// Infer is [Predict] for a URL that ends in a model's predict path.
func Infer(url, host string) (string, error) {
	return predict(&http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}, url, host)
}

func irisURL(base, endpoint string) string {
	return strings.TrimSuffix(base, "/") + "/v2/models/iris/" + endpoint
}

// askIris posts the example's request to one of the model's endpoints.
func askIris(client *http.Client, url, host string) (*http.Response, error) {
	body, err := os.ReadFile(filepath.Join(Root(), "examples", "iris", "request.json"))
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Host = host
	return client.Do(req)
}

func predict(client *http.Client, url, host string) (string, error) {
	resp, err := askIris(client, url, host)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	var answer struct {
		Outputs []struct {
			Name string
			Data json.RawMessage
		}
	}
	if err == nil && json.Unmarshal(text, &answer) == nil {
		for _, output := range answer.Outputs {
			var species []string
			if output.Name == "species" && json.Unmarshal(output.Data, &species) == nil && len(species) == 1 {
				return species[0], nil
			}
		}
	}
	return "", fmt.Errorf("%s answered %s: %s", url, resp.Status, text)
}

// Answers fails the test unless the service at url gives the answer on the first try.
func Answers(t testing.TB, url, want string) {
	t.Helper()
	if got, err := Predict(url, ""); err != nil || got != want {
		t.Fatalf("the prediction is %q (error: %v), want %q", got, err, want)
	}
}

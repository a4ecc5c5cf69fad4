package rig

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/slipway-ml/slipway/internal/python/pythontest"
)

// StartIndex serves the Python example's dependency, and any further wheels, on a free port of host.
func StartIndex(t testing.TB, host string, wheels ...pythontest.Wheel) *pythontest.Index {
	t.Helper()
	return pythontest.StartIndex(t, host, append(wheels, pythontest.Msgpack(t))...)
}

// PushPythonBase pushes this machine's Python over plain HTTP as REPOSITORY:VERSION-slim, and returns the version.
func PushPythonBase(t testing.TB, repository string, options ...remote.Option) (version string) {
	t.Helper()
	version = pythontest.FindHost(t).Version
	tag, err := name.NewTag(repository+":"+version+"-slim", name.Insecure)
	if err == nil {
		err = remote.Write(tag, pythontest.BaseImage(t, nil), options...)
	}
	if err != nil {
		t.Fatal(err)
	}
	return version
}

// PythonExample copies examples/python, with the weights that it names beside it, and returns the copy.
func PythonExample(t testing.TB) (dir string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "python")
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(Root(), "examples", "python"))); err != nil {
		t.Fatal(err)
	}
	WriteFile(t, filepath.Join(dir, "..", "iris", "model", "weights.json"), Weights(t, "setosa"))
	return dir
}

// PredictPython asks the Python example about a setosa, in MessagePack, which takes its dependency.
// A host, if not empty, goes in the Host header.
func PredictPython(url, host string) (string, error) {
	body := []byte("\x81\xa9instances\x91\x94\x05\x03\x01\x00") // {"instances": [[5, 3, 1, 0]]}
	status, text, err := postPredict(url, host, "application/msgpack", body)
	if err != nil {
		return "", err
	}
	var answer struct{ Predictions []struct{ Species string } }
	if json.Unmarshal(text, &answer) != nil || len(answer.Predictions) != 1 {
		return "", fmt.Errorf("%s answered %s: %s", url, status, text)
	}
	return answer.Predictions[0].Species, nil
}

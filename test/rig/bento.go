package rig

import (
	"archive/tar"
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/python/pythontest"
	"github.com/slipway-ml/slipway/internal/source/yatai/yataitest"
)

// The tags of the example Bento and of its model, and the directory of that in the Bento.
const (
	BentoTag      = "iris:7mdvt3brgw5c6asc"
	BentoModelTag = "iris:xq4kwz2rgs5c6asc"
	BentoModelDir = "models/iris/xq4kwz2rgs5c6asc"
)

//go:embed testdata/bentoml.py
var bentoML string

// BentoML is a wheel that stands in for the release that the example requires.
func BentoML() pythontest.Wheel {
	return pythontest.Wheel{
		Name: "bentoml", Version: "1.4.38", Files: map[string]string{"bentoml.py": bentoML}, Scripts: map[string]string{"bentoml": "bentoml:main"},
	}
}

// BentoExample copies examples/bento for this machine's Python, and returns the Bento's directory. service.yaml lies beside that.
func BentoExample(t testing.TB) (bento string) {
	t.Helper()
	dir := t.TempDir()
	err := os.CopyFS(dir, os.DirFS(filepath.Join(Root(), "examples", "bento")))
	manifest, readErr := os.ReadFile(filepath.Join(dir, "iris", "bento.yaml"))
	if err = errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	WriteFile(t, filepath.Join(dir, "iris", "bento.yaml"), strings.ReplaceAll(string(manifest), "'3.11'", "'"+pythontest.FindHost(t).Version+"'"))
	return filepath.Join(dir, "iris")
}

// PushBento does what `bentoml push` does with the example: the archive has no models, and the model goes up apart.
func PushBento(t testing.TB, to *yataitest.Server, bento string) {
	t.Helper()
	to.Put("bentos/"+BentoTag, Tar(t, bento, "./", "models"))
	to.Put("models/"+BentoModelTag, Tar(t, filepath.Join(bento, BentoModelDir), "./", ""))
}

// Tar packs the plain files of a directory, but for those under the directory without, with a prefix to each name.
func Tar(t testing.TB, dir, prefix, without string) []byte {
	t.Helper()
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == without {
			return fs.SkipDir
		} else if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		data, readErr := os.ReadFile(filepath.Join(dir, name))
		if err = errors.Join(err, readErr); err != nil {
			return err
		}
		err = archive.WriteHeader(&tar.Header{Name: prefix + name, Mode: int64(info.Mode()), Size: info.Size(), ModTime: info.ModTime()})
		_, writeErr := archive.Write(data)
		return errors.Join(err, writeErr)
	})
	if err = errors.Join(err, archive.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

// PredictBento asks the example Bento about a setosa. A host, if not empty, goes in the Host header.
func PredictBento(url, host string) (string, error) {
	status, text, err := postPredict(url, host, "application/json", []byte(`{"flower": [5.1, 3.5, 1.4, 0.2]}`))
	if err != nil {
		return "", err
	}
	var answer struct{ Species string }
	if json.Unmarshal(text, &answer) != nil || answer.Species == "" {
		return "", fmt.Errorf("%s answered %s: %s", url, status, text)
	}
	return answer.Species, nil
}

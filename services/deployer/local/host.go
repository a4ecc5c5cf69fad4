package local

import (
	"path"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/image"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/venv"
)

// useHost has code with a virtual environment stand for an image.
func (w *workload) useHost(dataDir string, h revision.Host) error {
	w.venv = filepath.Join(dataDir, h.Venv)
	w.image = image.Unpacked{
		Root:   filepath.Join(dataDir, h.Root),
		Config: v1.Config{WorkingDir: h.WorkDir, Entrypoint: h.Command, Env: append([]string{"PYTHONUNBUFFERED=1"}, h.Env...)},
	}
	if !venv.Present(dataDir, h) {
		return fault.Permanent(fault.SourceNotFound,
			"the code in %s, its virtual environment in %s or that one's Python is missing; apply the document to make them again, and give builder and deployer the same dataDir",
			w.image.Root, w.venv)
	}
	return nil
}

// ownDir is the directory of the image whose paths become host paths.
func (w *workload) ownDir() string {
	if w.venv == "" {
		return revision.AppDir
	}
	// A Bento lies in its user's home, where BentoML keeps its own files.
	if home := path.Dir(w.workDir()); path.Dir(home) == "/home" {
		return home
	}
	return w.workDir()
}

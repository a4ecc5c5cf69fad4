package main

import (
	"fmt"
	"io/fs"
	"log"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
)

// repository holds the loaded models. With a directory, it loads DIR/NAME/weights.json when it is asked to.
type repository struct {
	dir string

	mu     sync.RWMutex
	models map[string]model
}

func newRepository(dir string) *repository { return &repository{dir: dir, models: map[string]model{}} }

// String says what there is to serve.
func (r *repository) String() string {
	if r.dir != "" {
		return "the models of " + r.dir
	}
	return fmt.Sprint(modelName, " ", r.models[modelName].Classes)
}

// load keeps the weights that it has under the name unless the new ones are good.
func (r *repository) load(name, dir string) error {
	m, err := loadModel(dir)
	if err != nil {
		return err
	}
	m.name = name
	r.mu.Lock()
	defer r.mu.Unlock()
	r.models[name] = m
	return nil
}

// with finds the model that a request's path names.
func (r *repository) with(serve func(model, http.ResponseWriter, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		r.mu.RLock()
		m, ok := r.models[req.PathValue("name")]
		r.mu.RUnlock()
		if !ok {
			r.serveNotFound(w, req)
			return
		}
		serve(m, w, req)
	}
}

func (r *repository) serveNotFound(w http.ResponseWriter, req *http.Request) {
	hint := "the model is at /v2/models/" + modelName
	if r.dir != "" {
		hint = "POST /v2/repository/index lists the models"
	}
	reply(w, http.StatusNotFound, object{"error": fmt.Sprintf("nothing at %s; %s", req.URL.Path, hint)})
}

func (r *repository) serveIndex(w http.ResponseWriter, _ *http.Request) {
	r.mu.RLock()
	names := slices.Sorted(maps.Keys(r.models))
	r.mu.RUnlock()
	type entry struct {
		Name  string `json:"name"`
		State string `json:"state"`
	}
	index := make([]entry, len(names))
	for i, name := range names {
		index[i] = entry{name, "READY"}
	}
	reply(w, http.StatusOK, index)
}

func (r *repository) serveLoad(w http.ResponseWriter, req *http.Request) {
	name := req.PathValue("name")
	err := fmt.Errorf("%q is not a model's name", name)
	if fs.ValidPath(name) {
		err = r.load(name, filepath.Join(r.dir, name))
	}
	if err != nil {
		reply(w, http.StatusBadRequest, object{"error": err.Error()})
		return
	}
	log.Printf("loaded %s", name)
	reply(w, http.StatusOK, object{"name": name, "load": true})
}

func (r *repository) serveUnload(w http.ResponseWriter, req *http.Request) {
	name := req.PathValue("name")
	r.mu.Lock()
	delete(r.models, name)
	r.mu.Unlock()
	reply(w, http.StatusOK, object{"name": name, "unload": true})
}

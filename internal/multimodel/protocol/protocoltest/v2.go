package protocoltest

import (
	"bufio"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/slipway-ml/slipway/internal/multimodel/protocol"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	loadRoute   = "POST /v2/repository/models/{name}/load"
	unloadRoute = "POST /v2/repository/models/{name}/unload"
	readyRoute  = "GET /v2/models/{name}/ready"
)

// Triton has an index, answers with no body, and says 400 to whatever it refuses.
// It reloads a model only if its directory is newer than the one that it loaded.
var Triton = Kind{Name: "triton", Protocol: spec.LoadV2, Seamless: true, routes: func(p *process) {
	p.serveInfer()
	var stamps sync.Map
	p.HandleFunc(loadRoute, func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("name")
		defer p.begin(name)()
		info, err := os.Stat(filepath.Join(p.repository, name))
		if err == nil {
			if stamp, ok := stamps.Load(name); ok && p.has(name) && !info.ModTime().After(stamp.(time.Time)) {
				return
			}
			err = p.load(name, filepath.Join(p.repository, name))
		}
		if err != nil {
			reply(w, http.StatusBadRequest, object{"error": "load failed for model '" + name + "': " + err.Error()})
			return
		}
		stamps.Store(name, info.ModTime())
	})
	p.HandleFunc(unloadRoute, func(_ http.ResponseWriter, r *http.Request) { go p.models.Delete(r.PathValue("name")) })
	p.HandleFunc(readyRoute, func(w http.ResponseWriter, r *http.Request) {
		if !p.has(r.PathValue("name")) {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	p.HandleFunc("POST /v2/repository/index", func(w http.ResponseWriter, _ *http.Request) {
		index := []object{}
		for name := range p.models.Range {
			index = append(index, object{"name": name, "version": "1", "state": "READY"})
		}
		reply(w, http.StatusOK, index)
	})
}}

// KServePython has no index, refuses to unload what it lacks, and is not ready until it has a model.
var KServePython = Kind{Name: "kserve-python", Protocol: spec.LoadV2, Seamless: true, routes: kservePython}

func kservePython(p *process) {
	p.serveInfer()
	missing := func(w http.ResponseWriter, name string) bool {
		has := p.has(name)
		if !has {
			reply(w, http.StatusNotFound, object{"error": "Model with name " + name + " does not exist."})
		}
		return !has
	}
	p.HandleFunc(loadRoute, func(w http.ResponseWriter, r *http.Request) {
		if err := p.loadNamed(r.PathValue("name")); err != nil {
			reply(w, http.StatusServiceUnavailable, object{"error": "the model is not ready: " + err.Error()})
			return
		}
		reply(w, http.StatusOK, object{"name": r.PathValue("name"), "load": true})
	})
	p.HandleFunc(unloadRoute, func(w http.ResponseWriter, r *http.Request) {
		if name := r.PathValue("name"); !missing(w, name) {
			p.models.Delete(name)
			reply(w, http.StatusOK, object{"name": name, "unload": true})
		}
	})
	p.HandleFunc(readyRoute, func(w http.ResponseWriter, r *http.Request) {
		if name := r.PathValue("name"); !missing(w, name) {
			reply(w, http.StatusOK, object{"name": name, "ready": true})
		}
	})
	p.HandleFunc("GET /v2/health/ready", func(w http.ResponseWriter, _ *http.Request) {
		for range p.models.Range {
			return
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	})
}

func (p *process) loadNamed(name string) error {
	defer p.begin(name)()
	return p.load(name, filepath.Join(p.repository, name))
}

func (p *process) serveInfer() {
	p.HandleFunc("POST /v2/models/{name}/infer", func(w http.ResponseWriter, r *http.Request) {
		if label, ok := p.models.Load(r.PathValue("name")); ok {
			reply(w, http.StatusOK, object{"outputs": []object{{"name": "label", "data": []any{label}}}})
			return
		}
		reply(w, http.StatusNotFound, object{"error": "unknown model"})
	})
}

// Example is the example server, compiled at a path, behind a proxy that can count and stall its loads.
func Example(program string) Kind {
	return Kind{Name: "example", Protocol: spec.LoadV2, Seamless: true, routes: func(p *process) {
		cmd := exec.CommandContext(p.t.Context(), program)
		cmd.Env = []string{"HOST=127.0.0.1", "PORT=0", protocol.RepositoryVariable + "=" + p.repository}
		stderr, err := cmd.StderrPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err != nil {
			p.t.Fatal(err)
		}
		p.stops = append(p.stops, func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		// Its first line ends in its address.
		first, _ := bufio.NewReader(stderr).ReadString('\n')
		go func() { _, _ = io.Copy(io.Discard, stderr) }()
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: strings.TrimSpace(first[strings.LastIndex(first, " ")+1:])})
		proxy.ErrorLog = log.New(io.Discard, "", 0)
		p.Handle("/", proxy)
		p.HandleFunc(loadRoute, func(w http.ResponseWriter, r *http.Request) {
			defer p.begin(r.PathValue("name"))()
			proxy.ServeHTTP(w, r)
		})
	}}
}

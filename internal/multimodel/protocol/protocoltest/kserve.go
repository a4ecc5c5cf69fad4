package protocoltest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/slipway-ml/slipway/pkg/spec"
)

// KServeAgent is KServe's agent beside its Python server, which loads what it finds when it starts. See [Server.Configure].
var KServeAgent = Kind{Name: "kserve-agent", Protocol: spec.LoadKServeAgent, routes: func(p *process) {
	kservePython(p)
	found, _ := os.ReadDir(p.repository)
	for _, dir := range found {
		_ = p.load(dir.Name(), filepath.Join(p.repository, dir.Name())) // It starts without the bad ones.
	}
}}

// puller is KServe's agent, which outlives the server.
type puller struct {
	specs map[string]json.RawMessage
	// last is closed when the last operation on each model has ended.
	last map[string]chan struct{}
	work sync.WaitGroup
}

// Configure stands for the kubelet's update of a mounted ConfigMap. Only [KServeAgent] acts on it, in the background.
func (s *Server) Configure(files map[string][]byte) {
	if s.kind.Protocol != spec.LoadKServeAgent {
		return
	}
	var list []struct {
		ModelName string
		ModelSpec json.RawMessage
	}
	if err := json.Unmarshal(files["models.json"], &list); err != nil || list == nil {
		s.t.Fatalf("models.json is %q: %v", files["models.json"], err)
	}
	old := s.puller.specs
	s.puller.specs = map[string]json.RawMessage{}
	for _, m := range list {
		if s.puller.specs[m.ModelName] = m.ModelSpec; !bytes.Equal(old[m.ModelName], m.ModelSpec) {
			s.replace(m.ModelName, m.ModelSpec)
		}
		delete(old, m.ModelName)
	}
	for name := range old {
		s.replace(name, nil)
	}
}

// replace removes a model, and adds it again if it has a spec. A failed load is told to nobody.
func (s *Server) replace(name string, modelSpec json.RawMessage) {
	before, done := s.puller.last[name], make(chan struct{})
	if s.puller.last == nil {
		s.puller.last = map[string]chan struct{}{}
	}
	s.puller.last[name] = done
	s.puller.work.Go(func() {
		defer close(done)
		if before != nil {
			<-before
		}
		s.mu.Lock()
		p := s.process
		s.mu.Unlock()
		dir := filepath.Join(s.repository, name)
		err := os.RemoveAll(dir)
		if p != nil {
			p.models.Delete(name)
		}
		if modelSpec != nil {
			var source struct{ StorageURI string }
			err = errors.Join(err, json.Unmarshal(modelSpec, &source), os.MkdirAll(dir, 0o755),
				os.WriteFile(filepath.Join(dir, WeightsFile), download(source.StorageURI), 0o644),
				os.WriteFile(filepath.Join(dir, fmt.Sprintf("SUCCESS.%x", sha256.Sum256(modelSpec))), modelSpec, 0o644))
		}
		if err != nil {
			s.t.Error(err)
		} else if modelSpec != nil && p != nil {
			_ = p.loadNamed(name)
		}
	})
}

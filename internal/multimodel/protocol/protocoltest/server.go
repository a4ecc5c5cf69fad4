// Package protocoltest has stand-ins for the servers of each load protocol.
//
// A model's weights are a label, which it gives as its answer. The label [Bad] is refused.
package protocoltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-ml/slipway/internal/multimodel/protocol"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Bad is the label of weights that no server takes. Each says [BadWords] of them.
const (
	Bad      = "bad"
	BadWords = "bad weights"
)

// WeightsFile is the one file of a model.
const WeightsFile = "weights.json"

// Weights returns that file for a label. The example server reads it too.
func Weights(label string) []byte {
	if label == Bad {
		return []byte("{}")
	}
	return fmt.Appendf(nil, `{"classes": [%q, "other"], "weights": [[0,0,0,0], [0,0,0,0]], "bias": [1, 0]}`, label)
}

// URI names a label's weights for a server that downloads.
func URI(label string) string { return "s3://models/" + label }

func download(uri string) []byte { return Weights(path.Base(uri)) }

func labelOf(weights []byte) (string, error) {
	var file struct{ Classes []string }
	if json.Unmarshal(weights, &file) != nil || len(file.Classes) == 0 {
		return "", errors.New(BadWords)
	}
	return file.Classes[0], nil
}

// Kind is one sort of server.
type Kind struct {
	Name     string
	Protocol spec.LoadProtocol
	// Seamless means that a model answers all through a change of its weights.
	Seamless bool
	routes   func(*process)
}

// Kinds lists the stand-ins.
func Kinds() []Kind { return []Kind{Triton, KServePython, VLLM, OldVLLM, Dynamo, KServeAgent} }

// Server listens on loopback, at one address however often it restarts.
type Server struct {
	// URL is that of its port, and of its system port.
	URL string

	t          testing.TB
	kind       Kind
	repository string
	puller     puller

	mu                   sync.Mutex
	process              *process
	stalls               map[string]chan struct{}
	loads, loading, peak int
}

// process is what a server loses when it stops.
type process struct {
	*Server
	*http.ServeMux
	stops []func()
	// models holds each one's label.
	models sync.Map
}

// Start runs a server until the test ends. Dir is the agent's.
func Start(t testing.TB, kind Kind, dir string) *Server {
	s := &Server{t: t, kind: kind, repository: protocol.Repository(dir), stalls: map[string]chan struct{}{}}
	s.Restart()
	t.Cleanup(func() {
		s.puller.work.Wait()
		s.Stop()
	})
	return s
}

// Stop ends the server as a crash would.
func (s *Server) Stop() {
	s.mu.Lock()
	p := s.process
	s.process = nil
	s.mu.Unlock()
	for i := 0; p != nil && i < len(p.stops); i++ {
		p.stops[i]()
	}
}

// Restart stops the server if it runs, and starts it afresh.
func (s *Server) Restart() {
	s.Stop()
	p := &process{Server: s, ServeMux: http.NewServeMux()}
	server := &http.Server{Handler: p.ServeMux} //nolint:gosec // Only a test calls it.
	var listener net.Listener
	p.stops = []func(){func() { _, _ = listener.Close(), server.Close() }}
	s.kind.routes(p)
	testkit.Eventually(s.t, "the stand-in's port", func() (err error) {
		listener, err = new(net.ListenConfig).Listen(s.t.Context(), "tcp", cmp.Or(strings.TrimPrefix(s.URL, "http://"), "127.0.0.1:0"))
		return err
	})
	if s.URL == "" {
		s.URL = "http://" + listener.Addr().String()
	}
	s.mu.Lock()
	s.process = p
	s.mu.Unlock()
	go func() { _ = server.Serve(listener) }()
}

// Stall has the next load of a model wait for release. It then goes on, even if its caller has gone.
func (s *Server) Stall(name string) (release func()) {
	stall := make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stalls[name] = stall
	release = sync.OnceFunc(func() { close(stall) })
	s.t.Cleanup(release)
	return release
}

// Loads counts the loads that have begun, those that are under way, and the most that ever were.
func (s *Server) Loads() (begun, underWay, peak int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.loads, s.loading, s.peak
}

// begin counts a load, and waits if it is to stall.
func (s *Server) begin(name string) (end func()) {
	s.mu.Lock()
	stall := s.stalls[name]
	delete(s.stalls, name)
	s.loads, s.loading, s.peak = s.loads+1, s.loading+1, max(s.peak, s.loading+1)
	s.mu.Unlock()
	if stall != nil {
		<-stall
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.loading--
	}
}

// Answer asks a model for its label, at the base URL of the server or of a proxy. It is "" if there is no answer.
func (s *Server) Answer(base, name string) string {
	body := fmt.Sprintf(`{"model": %q, "inputs": [{"name": "x", "datatype": "FP32", "shape": [4], "data": [1, 1, 1, 1]}]}`, name)
	req, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, base+protocol.TraitsOf(s.kind.Protocol).PredictPath(name), strings.NewReader(body))
	if err != nil {
		return ""
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return ""
	}
	defer resp.Body.Close()
	var answer struct {
		Outputs []struct{ Data []string }
		Choices []struct{ Text string }
	}
	_ = json.NewDecoder(resp.Body).Decode(&answer) // The example server's second output holds numbers.
	switch {
	case len(answer.Outputs) > 0:
		return answer.Outputs[0].Data[0]
	case len(answer.Choices) > 0:
		return answer.Choices[0].Text
	}
	return ""
}

// load keeps the old weights unless the new are good.
func (p *process) load(name, dir string) error {
	weights, err := os.ReadFile(filepath.Join(dir, WeightsFile))
	if err != nil {
		return err
	}
	return p.take(name, weights)
}

func (p *process) take(name string, weights []byte) error {
	label, err := labelOf(weights)
	if err == nil {
		p.models.Store(name, label)
	}
	return err
}

func (p *process) has(name string) bool {
	_, ok := p.models.Load(name)
	return ok
}

type object = map[string]any

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The caller has gone.
}

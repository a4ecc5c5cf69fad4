package compat

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/slipway-ml/slipway/test/rig"
)

// Records name the registry and the origin, and digests cover those names, so every run has the same ports.
// No other test picks one of these.
const (
	identity      = `{"token": %q, "target": "local", "listen": "127.0.0.1:7480", "nats": "127.0.0.1:7481", "registry": "127.0.0.1:7482", "ownRegistry": true}`
	originAddress = "127.0.0.1:7483"
	originURL     = "http://" + originAddress
	settings      = `local: {firstPort: 7500, lastPort: 7549}
retention: {every: 1s}
webhooks: [{name: audit, url: "%s/hook", secretFile: %q, events: [image-built]}]
`
)

// site is the directory of a `slipway dev`, with a project to deploy, an origin of models and a webhook's endpoint.
type site struct {
	*rig.Dev
	t                        *testing.T
	project, settings, token string

	offline, takesHooks atomic.Bool
	mu                  sync.Mutex
	downloads           map[string]int
	hooked              []string
}

func newSite(t *testing.T, project string) *site {
	ports := flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("slipway-compat-%d.lock", os.Getuid())))
	check(t, ports.Lock())
	t.Cleanup(func() { ports.Close() })

	top := must(filepath.EvalSymlinks(t.TempDir()))
	s := &site{
		Dev: &rig.Dev{CLI: rig.CLI{T: t}, Dir: filepath.Join(top, "dev")},
		t:   t, project: filepath.Join(top, "project"), token: rand.Text(), downloads: map[string]int{},
	}
	check(t, os.CopyFS(s.project, os.DirFS(project)))
	secret := rig.WriteFile(t, filepath.Join(top, "secret"), "whsec_"+base64.StdEncoding.EncodeToString([]byte(rand.Text())))
	s.settings = rig.WriteFile(t, filepath.Join(top, "settings.yaml"), fmt.Sprintf(settings, originURL, secret))

	listener, err := net.Listen("tcp", originAddress)
	check(t, err)
	origin := &httptest.Server{Listener: listener, Config: &http.Server{Handler: s, ReadHeaderTimeout: time.Minute}}
	origin.Start()
	t.Cleanup(origin.Close)
	return s
}

func (s *site) start(args ...string) { s.Restart(append(args, "--config", s.settings)...) }

func (s *site) file(name string) string { return filepath.Join(s.project, name) }

// ServeHTTP gives the word in /WORD/weights.txt as that file's content.
func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	content := []byte(filepath.Base(filepath.Dir(r.URL.Path)))
	switch {
	case r.URL.Path == "/hook" && s.takesHooks.Load():
		var e struct{ ID string }
		_ = json.NewDecoder(r.Body).Decode(&e) // an event with no id is missed by the test
		s.hooked = append(s.hooked, e.ID)
		return
	case r.URL.Path == "/hook", s.offline.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	case r.URL.Path == "/packed.tar":
		content = tarOf("weights.txt", "packed")
	}
	if r.Method == http.MethodGet {
		s.downloads[r.URL.Path]++
	}
	w.Header().Set("ETag", `"1"`)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}

func tarOf(name, content string) []byte {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	must(0, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), Mode: 0o644}))
	must(io.WriteString(w, content))
	must(0, w.Close())
	return packed.Bytes()
}

// post sends a structured event to the API.
func (s *site) post(query string, event []byte) (code int, body string) {
	s.t.Helper()
	req := must(http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.Server+"/v1/events"+query, bytes.NewReader(event)))
	req.Header = http.Header{"Authorization": {"Bearer " + s.token}, "Content-Type": {"application/cloudevents+json"}}
	code, body, err := call(req)
	check(s.t, err)
	return code, body
}

func call(req *http.Request) (code int, body string, _ error) {
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data), err
}

// printed runs a command that must succeed, and returns its JSON.
func (s *site) printed(args []string) ([]json.RawMessage, error) {
	result := s.Run(append([]string{"-o", "json"}, args...)...)
	if result.Code != 0 {
		return nil, fmt.Errorf("slipway %s: %s", strings.Join(args, " "), result)
	}
	return values[json.RawMessage](result.Stdout)
}

package agent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/slipway-ml/slipway/internal/multimodel"
)

const maxWait = time.Minute

// Control gives a sidecar's agent its rosters: those of a mounted directory, and those that are sent to it.
type Control struct {
	agent *Agent
	dir   string

	mu      sync.Mutex
	key     ed25519.PublicKey
	mounted []byte
}

// NewControl gives the agent the newest roster that it can find. Call it before the agent runs.
func NewControl(a *Agent, rosterDir string) *Control {
	c := &Control{agent: a, dir: rosterDir}
	// The mounted roster may be older than one that was sent before a restart, and would unload what that added.
	var sent multimodel.Roster
	if data, err := os.ReadFile(c.sentFile()); err == nil && json.Unmarshal(data, &sent) == nil {
		a.Set(sent)
	}
	c.readMounted()
	return c
}

func (c *Control) sentFile() string { return filepath.Join(c.agent.o.Dir, "sent.json") }

// Follow reads the mounted roster again and again, until ctx ends.
func (c *Control) Follow(ctx context.Context) {
	for sleep(ctx, c.agent.pace.poll) {
		c.readMounted()
	}
}

func (c *Control) readMounted() {
	data, err := os.ReadFile(filepath.Join(c.dir, RosterFile))
	if err != nil || bytes.Equal(data, c.mounted) {
		return
	}
	c.mounted = data
	var r multimodel.Roster
	if err := json.Unmarshal(data, &r); err != nil {
		c.agent.o.Log.Error().Err(err).Msg("the mounted roster is not valid, and is ignored")
		return
	}
	c.agent.Set(r)
}

// take verifies a roster that was sent, and gives it to the agent.
func (c *Control) take(body []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, err := Verify(c.key, body)
	if errors.Is(err, ErrSignature) {
		text, _ := os.ReadFile(filepath.Join(c.dir, KeyFile)) // With no key, nothing verifies.
		c.key, _ = base64.StdEncoding.DecodeString(strings.TrimSpace(string(text)))
		r, err = Verify(c.key, body)
	}
	if err != nil {
		return err
	}
	if r.Version > c.agent.Status().Version {
		data, _ := json.Marshal(r) // It was JSON a moment ago.
		if err := replaceFile(c.sentFile(), data); err != nil {
			c.agent.o.Log.Warn().Err(err).Msg("cannot keep the roster for a restart")
		}
	}
	c.agent.Set(r)
	return nil
}

// Handler serves the control port.
func (c *Control) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+RosterPath, c.serveStatus)
	mux.HandleFunc("GET "+StatusPath, c.serveStatus)
	mux.HandleFunc("GET "+ReadyPath, func(w http.ResponseWriter, _ *http.Request) {
		if !c.agent.Status().Open {
			http.Error(w, "the replica does not hold all its models", http.StatusServiceUnavailable)
		}
	})
	return mux
}

// serveStatus first takes the roster, if one is posted.
func (c *Control) serveStatus(w http.ResponseWriter, r *http.Request) {
	wait, err := time.ParseDuration(cmp.Or(r.URL.Query().Get("wait"), "0"))
	if err == nil && r.Method == http.MethodPost {
		var body []byte
		if body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessage)); err == nil {
			err = c.take(body)
		}
	}
	if errors.Is(err, ErrSignature) {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), min(wait, maxWait))
	defer cancel()
	c.agent.Settle(ctx)
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(c.agent.Status()) // Whoever asked has gone.
}

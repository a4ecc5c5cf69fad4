// Package agent runs beside each replica of a host. It brings the files of the models
// on a roster, has the server load them, and knows at each moment which it holds.
package agent

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/slipway-ml/slipway/internal/multimodel"
	"github.com/slipway-ml/slipway/internal/multimodel/protocol"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Options say which server an agent serves, and where the files are.
type Options struct {
	Protocol spec.LoadProtocol
	// Server is the base URL of the server's port, and System that of its system port, for a protocol that has one.
	Server, System string
	// ReadyPath is the document's. Loads do not wait for it, since it may wait for them.
	ReadyPath string
	// Dir is an absolute path that the server shares. $MODEL_REPOSITORY is protocol.Repository(Dir).
	Dir string
	// Store is the root of the namespace's store, for entries with no Image. The server sees it at the same path.
	Store string
	// Pull fills dir from e.Image, checked against e.Digest. It may be nil.
	Pull func(ctx context.Context, e multimodel.Entry, dir string) error
	// Concurrency is how many models are fetched or loaded at once.
	Concurrency int
	// Timeout bounds the fetching of one model, and again its loading.
	Timeout time.Duration
	// Changed is called, with no lock held, when Status may differ. It must not block, and may be nil.
	Changed func()
	Log     zerolog.Logger
}

// pace is the agent's sense of time.
type pace struct {
	// poll is how often a server that answers is looked at, and pause the first wait after a passing error.
	poll, pause time.Duration
	// retry is the first wait after a failure, and rarely the wait if trying again may disturb what answers.
	retry, rarely time.Duration
	// warmUp is how long refusals are put down to a server that is starting.
	warmUp time.Duration
	// lag is added to the timeout of a call.
	lag time.Duration
}

// Agent keeps one server's models as a roster says. Its methods may be called from any goroutine.
type Agent struct {
	o      Options
	traits protocol.Traits
	pace   pace
	http   *http.Client
	client protocol.Client
	files  *files
	// Unloads have slots of their own, so that slow loads do not keep memory from being freed.
	loads, unloads *semaphore.Weighted
	lookNow        chan struct{}
	workers        sync.WaitGroup

	mu sync.Mutex
	// running is the context of Run, while that lasts.
	running   context.Context //nolint:containedctx // Set starts work, and has no context.
	hasRoster bool
	version   int64
	open      bool
	models    map[string]*model
	// strays have left, though the server might yet finish loading them.
	strays map[string]bool
	server serverState
	// changed is closed and replaced at each change.
	changed chan struct{}
}

// New makes the repository, and takes over what an earlier agent left in Dir.
func New(o Options) *Agent {
	o.Concurrency, o.Timeout = cmp.Or(o.Concurrency, 4), cmp.Or(o.Timeout, 10*time.Minute)
	traits := protocol.TraitsOf(o.Protocol)
	a := &Agent{
		o: o, traits: traits, files: &files{dir: o.Dir, storeDir: o.Store, pull: o.Pull},
		pace: pace{
			poll: time.Second, pause: 50 * time.Millisecond, retry: 10 * time.Second, rarely: time.Hour,
			warmUp: min(o.Timeout, 30*time.Second), lag: traits.Lag,
		},
		loads: semaphore.NewWeighted(int64(o.Concurrency)), unloads: semaphore.NewWeighted(int64(o.Concurrency)),
		lookNow: make(chan struct{}, 1), changed: make(chan struct{}),
		models: map[string]*model{}, strays: map[string]bool{}, server: serverState{up: make(chan struct{})},
	}
	a.http = &http.Client{Transport: &http.Transport{DialContext: a.dial, MaxIdleConnsPerHost: o.Concurrency + 1}}
	a.client = protocol.Connect(o.Protocol, protocol.Endpoint{HTTP: a.http, Server: o.Server, System: o.System, Repository: protocol.Repository(o.Dir)})
	if err := a.files.prepare(traits.Downloads); err != nil {
		o.Log.Error().Err(err).Msg("cannot make the model repository")
	}
	for _, r := range a.files.records() {
		a.models[r.Name] = &model{record: r, recorded: true}
	}
	return a
}

// Run works until ctx ends. It leaves the server's models and their files as they are.
func (a *Agent) Run(ctx context.Context) {
	a.update(func() {
		a.running = ctx
		a.attendAll()
	})
	a.watch(ctx)
	a.update(func() { a.running = nil })
	a.workers.Wait()
	a.http.CloseIdleConnections()
}

// Set takes a roster, unless its version is no higher than the last. It does not wait for any work.
func (a *Agent) Set(r multimodel.Roster) {
	a.update(func() {
		if a.hasRoster && r.Version <= a.version {
			return
		}
		a.hasRoster, a.version = true, r.Version
		wanted := make(map[string]*multimodel.Entry, len(r.Models))
		for _, e := range r.Models {
			wanted[e.ServedName] = &e
			a.model(e.ServedName)
		}
		for name, m := range a.models {
			m.ask(wanted[name])
		}
		a.attendAll()
	})
}

// model returns the model of this name, which it adds if need be. The caller holds the lock.
func (a *Agent) model(name string) *model {
	if a.models[name] == nil {
		a.models[name] = &model{record: record{Name: name}, recorded: a.strays[name] || a.traits.Observes}
		delete(a.strays, name)
	}
	return a.models[name]
}

// Status describes the last roster that Set took.
func (a *Agent) Status() multimodel.Status {
	a.mu.Lock()
	defer a.mu.Unlock()
	status := multimodel.Status{Version: a.version, Open: a.open}
	for name, m := range a.models {
		result := m.result()
		if result.State == multimodel.Loaded || !a.hasRoster {
			continue
		}
		if result.Message == "" {
			result.Message = a.server.trouble
		}
		if status.Unsettled == nil {
			status.Unsettled = map[string]multimodel.Result{}
		}
		status.Unsettled[name] = result
	}
	return status
}

// Settle waits until nothing is loading or unloading, or ctx ends.
func (a *Agent) Settle(ctx context.Context) {
	a.await(ctx, func() bool {
		for _, m := range a.models {
			if state := m.result().State; state == multimodel.Loading || state == multimodel.Unloading {
				return false
			}
		}
		return true
	})
}

// Hold waits until the replica is open and there is no sign that its server has restarted. It reports whether that came before ctx ended.
func (a *Agent) Hold(ctx context.Context) bool {
	return a.await(ctx, func() bool { return a.open && !a.server.doubted })
}

// await calls met with the lock held.
func (a *Agent) await(ctx context.Context, met func() bool) bool {
	for {
		a.mu.Lock()
		ok, changed := met(), a.changed
		a.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// locked is for reading, and for a change that nobody waits for.
func (a *Agent) locked(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	do()
}

// update makes a change, opens the replica if that completes it, and tells whoever waits.
func (a *Agent) update(change func()) {
	a.locked(func() {
		change()
		if !a.open && a.complete() {
			a.open = true
			a.o.Log.Info().Msg("the replica holds all its models")
		}
		close(a.changed)
		a.changed = make(chan struct{})
	})
	if a.o.Changed != nil {
		a.o.Changed()
	}
}

func (a *Agent) complete() bool {
	if !a.hasRoster || !a.server.answers {
		return false
	}
	for _, m := range a.models {
		if m.want != nil && !m.settled() {
			return false
		}
	}
	return true
}

package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/multimodel"
	"github.com/slipway-ml/slipway/internal/multimodel/protocol"
	"github.com/slipway-ml/slipway/internal/multimodel/protocol/protocoltest"
	"github.com/slipway-ml/slipway/internal/testkit"
)

// replica is a real agent beside a stand-in.
type replica struct {
	*Agent
	t       testing.TB
	server  *protocoltest.Server
	roster  multimodel.Roster
	pulls   atomic.Int32
	stop    func()
	changes []func(*Agent)
}

// newReplica applies the changes to each agent that it starts.
func newReplica(t testing.TB, kind protocoltest.Kind, changes ...func(*Agent)) *replica {
	dir := t.TempDir()
	r := &replica{t: t, server: protocoltest.Start(t, kind, dir), changes: changes}
	r.start(Options{Protocol: kind.Protocol, Server: r.server.URL, System: r.server.URL, Dir: dir, Pull: r.pull, Concurrency: 2, Timeout: time.Minute})
	return r
}

func (r *replica) start(o Options) {
	a := New(o)
	a.pace = pace{poll: 50 * time.Millisecond, pause: 10 * time.Millisecond, retry: time.Hour, rarely: time.Hour, warmUp: time.Minute}
	for _, change := range r.changes {
		change(a)
	}
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() { a.Run(ctx) })
	r.Agent, r.stop = a, func() { cancel(); running.Wait() }
	r.t.Cleanup(r.stop)
}

// An image is named for its label.
func (r *replica) pull(_ context.Context, e multimodel.Entry, dir string) error {
	r.pulls.Add(1)
	return os.WriteFile(filepath.Join(dir, protocoltest.WeightsFile), protocoltest.Weights(e.Image), 0o644)
}

// entry takes NAME=LABEL, or NAME=LABEL#ATTEMPT.
func (r *replica) entry(model string) multimodel.Entry {
	name, rest, _ := strings.Cut(model, "=")
	label, attempt, _ := strings.Cut(rest, "#")
	e := multimodel.Entry{ServedName: name, Attempt: cmp.Or(attempt, label)}
	if r.traits.Downloads {
		e.URI, e.Framework, e.Memory = protocoltest.URI(label), "sklearn", "1024Ki"
	} else {
		e.Image, e.Digest = label, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(label)))
	}
	return e
}

// set does as a target does.
func (r *replica) set(models ...string) {
	r.roster = multimodel.Roster{Version: r.roster.Version + 1}
	for _, model := range models {
		r.roster.Models = append(r.roster.Models, r.entry(model))
	}
	r.Set(r.roster)
	r.server.Configure(protocol.ConfigFiles(r.o.Protocol, r.roster))
}

// hold sets a roster, waits until it is all loaded, and checks each answer.
func (r *replica) hold(models ...string) {
	r.t.Helper()
	r.set(models...)
	r.awaitAllLoaded()
	r.answers(models...)
}

func (r *replica) awaitAllLoaded() {
	r.t.Helper()
	r.awaitStatus("all to be loaded", func(s multimodel.Status) bool { return s.Open && len(s.Unsettled) == 0 })
}

func (r *replica) awaitStatus(what string, met func(multimodel.Status) bool) {
	r.t.Helper()
	testkit.Eventually(r.t, what, func() error {
		if s := r.Status(); !met(s) {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
}

func (r *replica) awaitResult(name string, state multimodel.State, reason fault.Reason, words string) {
	r.t.Helper()
	r.awaitStatus(fmt.Sprint(name, " to be ", state, " ", reason, " ", words), func(s multimodel.Status) bool {
		got := s.Unsettled[name]
		return got.State == state && got.Reason == reason && strings.Contains(got.Message, words)
	})
}

// answers takes NAME= for a model that must not answer.
func (r *replica) answers(models ...string) {
	r.t.Helper()
	for _, model := range models {
		model, _, _ = strings.Cut(model, "#")
		name, want, _ := strings.Cut(model, "=")
		if got := r.server.Answer(r.server.URL, name); got != want {
			r.t.Errorf("%s answers %q, want %q", name, got, want)
		}
	}
}

func (r *replica) loadsBegun() int {
	begun, _, _ := r.server.Loads()
	return begun
}

func (r *replica) awaitLoadsUnderWay(want int) {
	r.t.Helper()
	awaitCount(r.t, "loads under way", want, func() int {
		_, underWay, _ := r.server.Loads()
		return underWay
	})
}

// awaitWeightsOnDisk counts copies, and follows no link.
func (r *replica) awaitWeightsOnDisk(want int) {
	r.t.Helper()
	awaitCount(r.t, "copies of weights", want, func() (n int) {
		_ = filepath.WalkDir(r.o.Dir, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == protocoltest.WeightsFile && entry.Type().IsRegular() {
				n++
			}
			return nil
		})
		return n
	})
}

func awaitCount(t testing.TB, what string, want int, count func() int) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint(want, " ", what), func() error {
		if got := count(); got != want {
			return fmt.Errorf("there are %d", got)
		}
		return nil
	})
}

func (r *replica) repository() (names []string) {
	entries, _ := os.ReadDir(protocol.Repository(r.o.Dir))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

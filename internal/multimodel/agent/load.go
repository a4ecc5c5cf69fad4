package agent

import (
	"context"
	"errors"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/multimodel"
	"github.com/slipway-ml/slipway/internal/multimodel/protocol"
)

const (
	// maxCrashes is how often the server may break off one entry's load before the entry is blamed.
	maxCrashes = 3
	// glanceTimeout bounds a call that only reads, or that tidies up.
	glanceTimeout = 10 * time.Second
)

// bring fetches and loads an entry, until it is loaded, has failed or is no longer asked for.
func (a *Agent) bring(ctx, asked context.Context, m *model, e multimodel.Entry) {
	path, err := a.fetch(asked, m, e)
	if err != nil {
		if asked.Err() == nil {
			a.fail(m, e, fault.Of(err), false)
		}
		return
	}
	for wait := a.pace.pause; a.awaitServer(asked); wait = min(2*wait, a.pace.poll) {
		why := a.try(ctx, asked, m, e, weightsOf(e, path))
		switch {
		case why == nil || asked.Err() != nil:
			return
		case why.Kind == fault.KindPermanent:
			var risky bool
			a.locked(func() { risky = m.serving || m.crashes >= maxCrashes })
			a.fail(m, e, why, risky)
			return
		}
		a.note(m, e, why)
		sleep(asked, wait)
	}
}

// try loads once. If that fails, it puts back what was there.
func (a *Agent) try(ctx, asked context.Context, m *model, e multimodel.Entry, w weights) *fault.Error {
	release, ok := a.slot(asked, m)
	if !ok {
		return nil
	}
	defer release()
	var settled, wasServing bool
	if a.locked(func() { settled, wasServing = m.settled(), m.serving }); settled {
		return nil
	}
	starting := a.starting(asked)
	call, cancel := a.callContext(ctx, asked)
	defer cancel()
	err := a.load(call, m, w)
	if err == nil || ctx.Err() != nil || a.traits.Observes && asked.Err() != nil {
		return nil
	}
	why := a.judge(m, err, call.Err() != nil, starting)
	_, refused := errors.AsType[*protocol.RefusalError](err)
	m.unfinished = m.unfinished || call.Err() != nil
	if !a.traits.Observes {
		a.warn(m, a.putBack(ctx, m, e, refused && wasServing, why.Kind == fault.KindPermanent))
	}
	return why
}

// slot waits for a turn to load. A model's last chance after crashes is alone, so that no other shares the blame.
func (a *Agent) slot(ctx context.Context, m *model) (release func(), ok bool) {
	var n int64 = 1
	a.locked(func() {
		if a.traits.Observes {
			n = 0
		} else if m.crashes >= maxCrashes-1 {
			n = int64(a.o.Concurrency)
		}
	})
	return func() { a.loads.Release(n) }, a.loads.Acquire(ctx, n) == nil
}

// load points the repository at the weights, and has the server load them.
func (a *Agent) load(ctx context.Context, m *model, w weights) error {
	var life int
	a.locked(func() { life = a.server.life })
	if err := a.unsettle(m); err != nil {
		return filesError{err}
	}
	if err := a.files.link(m.Name, w.Path); err != nil {
		return filesError{err}
	}
	if err := a.client.Load(ctx, w.entry(m.Name)); err != nil {
		return err
	}
	a.o.Log.Info().Str("model", m.Name).Str("digest", w.Digest).Msg("loaded")
	a.keep(m, w, life)
	return nil
}

// keep records that the server held the weights in that life of its own.
func (a *Agent) keep(m *model, w weights, life int) {
	r := record{Name: m.Name, Good: &w, Sure: true}
	a.warn(m, a.files.save(r)) // Without it, the next agent loads the model again.
	a.update(func() {
		m.untidy = true
		m.Good, m.Sure, m.serving = r.Good, r.Sure, life == a.server.life
		a.server.warm = a.server.warm || m.serving
		if m.settled() {
			m.trouble, m.failed, m.failures, m.crashes = nil, false, 0, 0
		}
	})
}

// filesError is a failure of the agent's own, before the server was asked.
type filesError struct{ error }

func (e filesError) Unwrap() error { return e.error }

// judge says what a load's error means. A transient one is tried again.
func (a *Agent) judge(m *model, err error, late, starting bool) *fault.Error {
	_, refused := errors.AsType[*protocol.RefusalError](err)
	_, own := errors.AsType[filesError](err)
	switch {
	case refused && starting, own && a.makingWay(m.Name):
		return fault.Transient(fault.LoadFailed, "%w", err)
	case refused, own:
		return fault.Permanent(fault.LoadFailed, "%w", err)
	case late:
		return fault.Permanent(fault.LoadTimeout, "not loaded within multiModel.loadTimeout (%s): %w", a.o.Timeout, err)
	}
	a.Doubt()
	var crashes int
	a.locked(func() {
		if !unreached(err) && !a.traits.Observes {
			m.crashes++
		}
		crashes = m.crashes
	})
	if crashes >= maxCrashes {
		return fault.Permanent(fault.LoadFailed, "the server broke off the load %d times; see its log, and whether it ran out of memory: %w", crashes, err)
	}
	return fault.Transient(fault.LoadFailed, "the server gave no answer: %w", err)
}

// makingWay reports whether a model that is in the way of this name is leaving.
func (a *Agent) makingWay(name string) (leaving bool) {
	a.locked(func() {
		for _, other := range a.models {
			leaving = leaving || other.want == nil && nested(name, other.Name)
		}
	})
	return leaving
}

// putBack undoes a load of e that failed. A server that refused may have kept the
// old weights. If not, they are loaded again, unless e is about to be tried again.
func (a *Agent) putBack(ctx context.Context, m *model, e multimodel.Entry, mayHaveKept, final bool) error {
	glance, cancel := context.WithTimeout(ctx, min(a.o.Timeout, glanceTimeout))
	defer cancel()
	old := m.Good
	if old == nil || old.are(e) {
		var err error
		if final {
			err = a.client.Unload(glance, m.Name)
		}
		// A server that loads what it finds when it starts must not find these.
		return errors.Join(err, a.files.unlink(m.Name))
	}
	if err := a.files.link(m.Name, old.Path); err != nil {
		return err
	}
	var life int
	var leaving bool
	a.locked(func() { life, leaving = a.server.life, m.want == nil })
	if mayHaveKept {
		if has, _ := a.client.Has(glance, m.Name); has {
			a.keep(m, *old, life)
			return nil
		}
	}
	if !final || leaving {
		return nil
	}
	ctx, stop := context.WithTimeout(ctx, a.o.Timeout)
	defer stop()
	for a.awaitServer(ctx) {
		if err := a.load(ctx, m, *old); !unreached(err) {
			return err
		}
		sleep(ctx, a.pace.pause)
	}
	return ctx.Err()
}

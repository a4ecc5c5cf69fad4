package agent

import (
	"context"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/multimodel"
)

const (
	maxPause = 5 * time.Second
	// maxDoublings takes the wait after a failure to about ten minutes.
	maxDoublings = 6
)

// step is one piece of work on a model. The context asked also ends when the roster asks for something else.
type step func(ctx, asked context.Context)

// attendAll gives a worker to each model that needs one. The caller holds the lock.
func (a *Agent) attendAll() {
	ctx := a.running
	if ctx == nil || !a.hasRoster {
		return
	}
	for _, m := range a.models {
		if m.interrupt == nil && (m.want == nil || m.due() || m.untidy) {
			m.interrupt = func() {}
			a.workers.Go(func() { a.work(ctx, m) })
		}
	}
}

// work takes a model's steps, one at a time, until there is none.
func (a *Agent) work(ctx context.Context, m *model) {
	for more := true; more; {
		asked, interrupt := context.WithCancel(ctx)
		var next step
		a.locked(func() {
			m.interrupt = nil
			if ctx.Err() == nil && a.models[m.Name] == m {
				next = a.next(m)
			}
			if more = next != nil; more {
				m.interrupt = interrupt
			}
		})
		if more {
			next(ctx, asked)
		}
		interrupt()
	}
}

func (a *Agent) next(m *model) step {
	if m.want == nil {
		return func(ctx, asked context.Context) { a.remove(ctx, asked, m) }
	}
	e := *m.want
	switch {
	case m.untidy:
		m.untidy = false
		return func(context.Context, context.Context) { a.warn(m, a.files.tidy(m.Name, m.Good, e.Digest)) }
	case m.due():
		return func(ctx, asked context.Context) { a.bring(ctx, asked, m, e) }
	}
	return nil
}

// remove unloads a model, and then takes its files away. It does not give up.
func (a *Agent) remove(ctx, asked context.Context, m *model) {
	for wait := a.pace.pause; ; wait = min(2*wait, maxPause) {
		err := a.unload(ctx, asked, m)
		if asked.Err() != nil {
			return
		}
		if err == nil {
			a.locked(func() { m.Good, m.Sure, m.serving = nil, false, false })
			err = a.files.remove(m.Name)
		}
		if err == nil {
			break
		}
		a.update(func() {
			if m.want == nil {
				m.trouble = fault.Transient(fault.LoadFailed, "cannot unload: %w", err)
			}
		})
		if !sleep(asked, wait) {
			return
		}
	}
	a.o.Log.Info().Str("model", m.Name).Msg("unloaded")
	a.update(func() {
		if m.want != nil {
			return
		}
		delete(a.models, m.Name)
		if m.unfinished {
			a.strays[m.Name] = true
		}
		for name, other := range a.models {
			if nested(name, m.Name) {
				other.retryAt = time.Time{}
			}
		}
		a.attendAll()
	})
}

func (a *Agent) unload(ctx, asked context.Context, m *model) error {
	if !m.recorded {
		return nil
	}
	if err := a.unloads.Acquire(asked, 1); err != nil {
		return err
	}
	defer a.unloads.Release(1)
	if err := a.unsettle(m); err != nil {
		a.warn(m, err) // A full disk must not keep a model from leaving it.
	}
	call, cancel := a.callContext(ctx, asked)
	defer cancel()
	err := a.client.Unload(call, m.Name)
	if unreached(err) {
		// A server that is not there holds nothing, but one that is starting may have seen the files.
		m.unfinished = true
		return nil
	}
	return err
}

// callContext bounds a load or an unload. The server would go on with one that was dropped, so a new roster waits for it.
func (a *Agent) callContext(ctx, asked context.Context) (context.Context, context.CancelFunc) {
	if a.traits.Observes {
		ctx = asked
	}
	return context.WithTimeout(ctx, a.o.Timeout+a.pace.lag)
}

// unsettle comes before any call that may change what the server holds.
func (a *Agent) unsettle(m *model) error {
	a.update(func() {
		m.Sure, m.serving, m.recorded = false, false, true
		m.calls++
	})
	return a.files.save(m.record)
}

// note says why an entry is being tried again.
func (a *Agent) note(m *model, e multimodel.Entry, why *fault.Error) {
	a.update(func() {
		if m.wants(e) && !m.failed {
			m.trouble = why
		}
	})
}

// fail reports a failure, unless the roster has moved on. If trying again is risky, that is put off for long.
func (a *Agent) fail(m *model, e multimodel.Entry, why *fault.Error, risky bool) {
	a.o.Log.Warn().Str("model", m.Name).Str("reason", string(why.Reason)).Msg(why.Error())
	a.update(func() {
		if !m.wants(e) {
			return
		}
		wait := a.pace.retry << min(m.failures, maxDoublings)
		if risky {
			wait = a.pace.rarely
		}
		m.trouble, m.failed, m.retryAt = why, true, time.Now().Add(wait)
		m.failures++
	})
}

func (a *Agent) warn(m *model, err error) {
	if err != nil {
		a.o.Log.Warn().Str("model", m.Name).Msg(err.Error())
	}
}

// sleep reports whether ctx outlasted the time.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

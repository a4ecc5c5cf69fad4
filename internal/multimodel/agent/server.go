package agent

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"
)

// serverState is what the agent knows of its server.
type serverState struct {
	// answers means that it speaks the protocol. The channel up is closed for as long.
	answers bool
	up      chan struct{}
	since   time.Time
	// trouble is why it does not.
	trouble string
	// life grows each time that it is found gone or restarted.
	life int
	// warm means that it has been ready, or loaded something, in this life.
	warm bool
	// doubted means that it has dropped or refused a connection since it was last looked at.
	doubted bool
}

// Doubt has the agent look at the server now, and [Agent.Hold] wait for that.
func (a *Agent) Doubt() {
	a.locked(func() { a.server.doubted = true })
	select {
	case a.lookNow <- struct{}{}:
	default:
	}
}

// unreachedError means that nothing listens on the server's port.
type unreachedError struct{ error }

func (e unreachedError) Unwrap() error { return e.error }

func unreached(err error) bool {
	_, ok := errors.AsType[unreachedError](err)
	return ok
}

func (a *Agent) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		return tripwire{conn, a.Doubt}, nil
	}
	if failure, ok := errors.AsType[net.Error](err); ctx.Err() != nil || ok && failure.Timeout() {
		return nil, err // A busy server's backlog may be full.
	}
	return nil, unreachedError{err}
}

// tripwire is a connection that tells when the other end closes it. A transport keeps
// reading an idle one, so a server's death is known at once, however soon it is back.
type tripwire struct {
	net.Conn
	tripped func()
}

func (c tripwire) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil && !errors.Is(err, net.ErrClosed) {
		c.tripped()
	}
	return n, err
}

// awaitServer reports whether the server answered before ctx ended.
func (a *Agent) awaitServer(ctx context.Context) bool {
	var up chan struct{}
	a.locked(func() { up = a.server.up })
	select {
	case <-up:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// starting reports whether the server may refuse a load only because it is not yet ready.
func (a *Agent) starting(ctx context.Context) bool {
	var s serverState
	if a.locked(func() { s = a.server }); s.warm || a.o.ReadyPath == "" || time.Since(s.since) > a.pace.warmUp {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, a.o.Server+a.o.ReadyPath, nil)
	if err != nil {
		return false
	}
	resp, err := a.http.Do(req)
	if err != nil {
		return true
	}
	defer resp.Body.Close()
	ready := resp.StatusCode < http.StatusBadRequest
	a.locked(func() { a.server.warm = a.server.warm || ready && a.server.life == s.life })
	return !ready
}

// newLife closes the replica, since its server has lost what it held. The caller holds the lock.
func (a *Agent) newLife() {
	a.o.Log.Warn().Msg("the server has stopped or restarted; its models will be loaded again")
	a.open, a.server.warm, a.server.since = false, false, time.Now()
	a.server.life++
	for _, m := range a.models {
		if m.crashes < maxCrashes {
			m.retryAt = time.Time{}
		}
	}
}

package stage

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
)

const pingTimeout = 2 * time.Second

// Health says which of etcd and NATS does not answer. It leaves out the details, since asking needs no token.
func (e Env) Health(ctx context.Context) error {
	switch etcd, nats := e.ping(ctx); {
	case !etcd && !nats:
		return fault.Transient(fault.Unavailable, "etcd does not answer, and NATS does not answer")
	case !etcd:
		return fault.Transient(fault.Unavailable, "etcd does not answer")
	case !nats:
		return fault.Transient(fault.Unavailable, "NATS does not answer")
	}
	return nil
}

// ping asks both at once, so that one which hangs does not spend the other's time.
func (e Env) ping(ctx context.Context) (etcd, nats bool) {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	var pings sync.WaitGroup
	pings.Go(func() { etcd = e.Store != nil && e.Store.Ping(ctx) == nil })
	pings.Go(func() { nats = e.Bus != nil && e.Bus.Ping(ctx) == nil })
	pings.Wait()
	return etcd, nats
}

// monitor shows a process to the metrics server, which is up before the process has connected.
type monitor struct {
	env     atomic.Pointer[Env]
	started atomic.Bool
}

// show is called each time that the process has connected to more.
func (m *monitor) show(env Env) { m.env.Store(&env) }

// Health implements [metrics.Process].
func (m *monitor) Health(ctx context.Context) error {
	if err := m.env.Load().Health(ctx); err != nil || m.started.Load() {
		return err
	}
	return fault.Transient(fault.Unavailable, "the process is still starting")
}

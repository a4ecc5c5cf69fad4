package stage

import (
	"context"
	"sync"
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

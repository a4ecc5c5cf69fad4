package cli

import (
	"context"
	"errors"
	"sync"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/events"
)

// errHostFailed ends the wait of a model for a host that the same command could not bring up.
var errHostFailed = errors.New("its host did not come up")

// hosts are the services of a batch that its attached models name.
type hosts map[events.Ref]*host

type host struct {
	sent     chan struct{}
	markSent func()
	// failed ends if its request ends badly.
	failed     context.Context
	markFailed context.CancelFunc
}

func hostsOf(requests []request) hosts {
	wanted, all := map[events.Ref]bool{}, hosts{}
	for _, r := range requests {
		wanted[r.host] = true
	}
	for _, r := range requests {
		if wanted[r.ref] {
			h := &host{sent: make(chan struct{})}
			h.markSent = sync.OnceFunc(func() { close(h.sent) })
			h.failed, h.markFailed = context.WithCancel(context.Background())
			all[r.ref] = h
		}
	}
	return all
}

// sent notes that the server has answered a request, if it is a host's.
func (all hosts) sent(ref events.Ref) {
	if h := all[ref]; h != nil {
		h.markSent()
	}
}

func (all hosts) ended(ref events.Ref, code int) {
	all.sent(ref)
	if h := all[ref]; h != nil && code != exitDone {
		h.markFailed()
	}
}

// awaitTurn holds a model back until every host is sent, so that waiting models use up no limit that a host needs.
func (all hosts) awaitTurn(ctx context.Context, r request) {
	if r.ref.Kind != events.KindAttachedModel {
		return
	}
	for _, h := range all {
		select {
		case <-h.sent:
		case <-ctx.Done():
		}
	}
}

// follow returns what takes a model's updates, and calls giveUp once the model waits for a host that has failed.
func (all hosts) follow(r request, giveUp context.CancelCauseFunc) func(api.Update) {
	h, stop := all[r.host], func() bool { return false }
	return func(u api.Update) {
		if h == nil || u.Status == nil {
			return
		}
		if stop(); u.Status.Reason == fault.WaitingForHost {
			stop = context.AfterFunc(h.failed, func() { giveUp(errHostFailed) })
		}
	}
}

package transfer

import (
	"context"
	"io"
	"net/http/httptrace"
	"sync"
	"time"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

// Resolve pins a URI, with the same idle timeout and quick retries as a transfer. It suits callers with no retry loop of their own.
func (e Engine) Resolve(ctx context.Context, uri string) (source.Listing, error) {
	retries := retrier{report: &reporter{log: e.Log}, pace: &pace{patience: e.Patience}}
	for {
		listing, err := e.resolveOnce(ctx, uri)
		if err == nil {
			return listing, nil
		}
		if err := retries.wait(ctx, err); err != nil {
			return source.Listing{}, err
		}
	}
}

// resolveOnce gives up when requests are waiting for an answer and none has
// come for the idle timeout. A listing that keeps getting answers may take any time.
func (e Engine) resolveOnce(ctx context.Context, uri string) (source.Listing, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idle := e.idle()
	watchdog := time.AfterFunc(idle, func() { cancel(silence(source.Redact(uri), idle)) })
	watchdog.Stop()
	defer watchdog.Stop()
	var mu sync.Mutex
	var waiting int
	count := func(change int) {
		mu.Lock()
		defer mu.Unlock()
		if waiting += change; waiting > 0 {
			watchdog.Reset(idle)
		} else {
			watchdog.Stop()
		}
	}
	listing, err := e.Source.Resolve(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn:              func(string) { count(1) },
		GotFirstResponseByte: func() { count(-1) },
	}), uri)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return listing, err
}

func silence(name string, idle time.Duration) error {
	return fault.Transient(fault.SourceUnavailable, "%s sent nothing for %s, the idle timeout", name, idle)
}

// Probe asks whether the origin still serves the pinned versions. It reads at most a byte of each file.
func Probe(ctx context.Context, src source.Source, req Request) error {
	idle := config.Default().Sources.IdleTimeout
	return forEach(ctx, len(req.Listing.Files), defaultConnections, func(ctx context.Context, i int) error {
		f := req.Listing.Files[i]
		return read(ctx, src, req, span{file: f, length: min(f.Size, 1)}, idle, io.Discard)
	})
}

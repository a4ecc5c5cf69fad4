package transfer

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

const bufferSize = 256 << 10

// span is a range of a pinned file.
type span struct {
	file           source.File
	offset, length int64
}

// read makes one attempt to copy exactly a span to w. It writes after every
// read, even of nothing, since that too shows that the origin is alive.
func read(ctx context.Context, src source.Source, req Request, s span, idle time.Duration, w io.Writer) error {
	name := req.nameOf(s.file)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(idle, func() {
		cancel(fault.Transient(fault.SourceUnavailable, "%s sent nothing for %s, the idle timeout", name, idle))
	})
	defer watchdog.Stop()
	blame := func(err error) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if _, classified := errors.AsType[*fault.Error](err); classified {
			return err
		}
		return fault.Transient(fault.SourceUnavailable, "reading %s: %w", name, err)
	}

	body, err := src.Open(ctx, req.URI, s.file, s.offset, s.length)
	if err != nil {
		return blame(err)
	}
	defer body.Close()
	buf := make([]byte, min(s.length+1, bufferSize))
	for left := s.length; ; {
		watchdog.Reset(idle)
		n, err := body.Read(buf)
		watchdog.Stop() // A slow disk is not the origin's fault.
		if int64(n) > left {
			return fault.Permanent(fault.SourceChanged,
				"%s has more than the %d bytes that were pinned; apply again to pin what is there now", name, s.file.Size)
		}
		if _, err := w.Write(buf[:n]); err != nil {
			return err
		}
		left -= int64(n)
		switch {
		case errors.Is(err, io.EOF) && left == 0:
			return nil
		case errors.Is(err, io.EOF):
			return fault.Transient(fault.SourceUnavailable, "%s ended after %d of %d bytes", name, s.offset+s.length-left, s.file.Size)
		case err != nil, ctx.Err() != nil:
			return blame(err)
		}
	}
}

// Retries are few and quick, 750 ms in all, because the stage loop retries at length.
const (
	maxRetries    = 4
	firstDelay    = 50 * time.Millisecond
	maxRetryAfter = 10 * time.Second
)

// retrier counts the failures since the last progress.
type retrier struct {
	report   *reporter
	failures int
}

// wait returns nil once it is time to try again after err, or else the error to give up with.
func (r *retrier) wait(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	f, classified := errors.AsType[*fault.Error](err)
	if !classified || f.Kind != fault.KindTransient || f.After > maxRetryAfter || r.failures >= maxRetries {
		return err
	}
	delay := max(firstDelay<<r.failures, f.After)
	r.failures++
	r.report.logf("%v; trying again in %s", err, delay.Round(time.Millisecond))
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(delay):
		return nil
	}
}

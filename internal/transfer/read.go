package transfer

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

const bufferSize = 256 << 10

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// span is a range of a pinned file.
type span struct {
	file           source.File
	offset, length int64
	// answered, if set, learns whether the origin ignored the range. Its error ends the read.
	answered func(unranged bool) error
}

// read makes one attempt to copy exactly a span to w. It writes after every
// read, even of nothing, since that too shows that the origin is alive.
func read(ctx context.Context, src source.Source, req Request, s span, idle time.Duration, w io.Writer) error {
	name := req.nameOf(s.file)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(idle, func() { cancel(silence(name, idle)) })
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
	if _, unranged := body.(source.Unranged); s.answered != nil {
		if err := s.answered(unranged); err != nil {
			return err
		}
	}
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	for left := s.length; ; {
		watchdog.Reset(idle)
		n, err := body.Read(buf[:])
		watchdog.Stop() // A slow disk is not the origin's fault.
		if int64(n) > left {
			return fault.Permanent(fault.SourceChanged,
				"%s has more than the %d bytes that were pinned; apply again to pin what is there now", name, s.file.Size)
		}
		// Sources that do not mark such a body still read nothing while they skip to the offset.
		if n == 0 && err == nil && left == s.length && s.answered != nil {
			if err := s.answered(true); err != nil {
				return err
			}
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

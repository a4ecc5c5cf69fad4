package client

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"
)

var errSilent = errors.New("it does not answer")

// watchdog cancels a call on which no byte moves. A deadline would also end a long, healthy one.
type watchdog struct {
	limit  time.Duration
	timer  *time.Timer
	cancel context.CancelCauseFunc
}

func watch(ctx context.Context, limit time.Duration) (context.Context, *watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	dog := &watchdog{limit: limit, cancel: cancel}
	if limit > 0 {
		dog.timer = time.AfterFunc(limit, func() { cancel(errSilent) })
	}
	return ctx, dog
}

func (d *watchdog) feed() {
	if d.timer != nil {
		d.timer.Reset(d.limit)
	}
}

func (d *watchdog) stop() {
	if d.timer != nil {
		d.timer.Stop()
	}
	d.cancel(nil)
}

// watchedReader feeds a watchdog, and keeps its own error apart from those of its consumer.
type watchedReader struct {
	r   io.Reader
	dog *watchdog
	err atomic.Pointer[error]
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	w.dog.feed()
	if err != nil && !errors.Is(err, io.EOF) {
		w.err.Store(&err)
	}
	return n, err
}

func (w *watchedReader) failure() error {
	if err := w.err.Load(); err != nil {
		return *err
	}
	return nil
}

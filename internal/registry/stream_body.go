package registry

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
)

// streamBody is a request's body that is written while it is read. Unlike io.Pipe it
// hands each write to the connection whole, and spares a copy and most system calls.
type streamBody struct {
	// ctx ends both sides.
	ctx    context.Context
	writes chan []byte
	taken  chan int
	closed *atomic.Bool
}

func newStreamBody(ctx context.Context) streamBody {
	return streamBody{ctx: ctx, writes: make(chan []byte), taken: make(chan int), closed: new(atomic.Bool)}
}

// Write returns only once the reader has let go of p.
func (b streamBody) Write(p []byte) (n int, err error) {
	for n < len(p) {
		select {
		case b.writes <- p[n:]:
			n += <-b.taken
		case <-b.ctx.Done():
			return n, context.Cause(b.ctx)
		}
	}
	return n, nil
}

// end gives the reader io.EOF.
func (b streamBody) end() { close(b.writes) }

// Close keeps a transport that logs in anew from sending the rest as if it were the whole.
func (b streamBody) Close() error {
	b.closed.Store(true)
	return nil
}

func (b streamBody) take(use func([]byte) (int, error)) (int, error) {
	if b.closed.Load() {
		return 0, errAnswered
	}
	select {
	case p, open := <-b.writes:
		if !open {
			return 0, io.EOF
		}
		n, err := use(p)
		b.taken <- n
		return n, err
	case <-b.ctx.Done():
		return 0, context.Cause(b.ctx)
	}
}

func (b streamBody) Read(p []byte) (int, error) {
	return b.take(func(written []byte) (int, error) { return copy(p, written), nil })
}

func (b streamBody) WriteTo(w io.Writer) (total int64, err error) {
	for err == nil {
		var n int
		n, err = b.take(w.Write)
		total += int64(n)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return total, err
}

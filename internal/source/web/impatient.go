package web

import (
	"fmt"
	"io"
	"time"
)

// Impatient returns a body that fails when a read brings nothing for idle. It is for bodies that no transfer watches.
func Impatient(body io.ReadCloser, idle time.Duration) io.ReadCloser { return impatient{body, idle} }

type impatient struct {
	io.ReadCloser
	idle time.Duration
}

func (b impatient) Read(p []byte) (int, error) {
	timer := time.AfterFunc(b.idle, func() { b.Close() })
	n, err := b.ReadCloser.Read(p)
	if !timer.Stop() {
		err = fmt.Errorf("nothing came for %s, the idle timeout", b.idle)
	}
	return n, err
}

package split

import (
	"context"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Serve runs a proxy until ctx ends, and then until the open requests have finished.
// In between, it takes requests for the time of linger, and has each client close its connection.
func Serve(ctx context.Context, listener net.Listener, handler http.HandlerFunc, linger time.Duration, errorLog *log.Logger) error {
	var stopping atomic.Bool
	// open is held for reading by each request: a server's Shutdown does not wait for upgraded connections.
	var open sync.RWMutex
	server := NewServer(func(w http.ResponseWriter, req *http.Request) {
		open.RLock()
		defer open.RUnlock()
		if stopping.Load() && req.Header.Get("Upgrade") == "" {
			w.Header().Set("Connection", "close")
		}
		handler(w, req)
	}, errorLog)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	stopping.Store(true)
	time.Sleep(linger)
	err := server.Shutdown(context.WithoutCancel(ctx))
	open.Lock()
	defer open.Unlock()
	return err
}

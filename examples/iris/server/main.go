// Command server serves the Iris model over the Open Inference Protocol (v2, REST).
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	dir := flag.String("model", os.Getenv("MODEL_DIR"), "the `directory` that holds weights.json")
	flag.Parse()
	if err := run(*dir); err != nil {
		log.Fatal(err)
	}
}

func run(dir string) error {
	if dir == "" {
		return errors.New("no model: pass --model DIR")
	}
	m, err := loadModel(dir)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C does not wait.
	listener, err := net.Listen("tcp", net.JoinHostPort(os.Getenv("HOST"), cmp.Or(os.Getenv("PORT"), "8080")))
	if err != nil {
		return err
	}
	log.Printf("serving %s %v on %s", modelName, m.Classes, listener.Addr())
	return serve(ctx, listener, newHandler(m))
}

// serve runs until ctx ends, then lets the requests in flight finish.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	// Whoever sent the signal decides how long that may take, and then kills the process.
	return server.Shutdown(context.WithoutCancel(ctx))
}

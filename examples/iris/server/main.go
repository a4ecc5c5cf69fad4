// Command server serves the Iris model over the Open Inference Protocol (v2, REST).
// With $MODEL_REPOSITORY it also loads and unloads the models of that directory, as the repository extension asks.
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
	if err := run(*dir, os.Getenv("MODEL_REPOSITORY")); err != nil {
		log.Fatal(err)
	}
}

func run(dir, repositoryDir string) error {
	if dir == "" && repositoryDir == "" {
		return errors.New("no model: pass --model DIR, or set MODEL_REPOSITORY")
	}
	models := newRepository(repositoryDir)
	if dir != "" {
		if err := models.load(modelName, dir); err != nil {
			return err
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C does not wait.
	listener, err := net.Listen("tcp", net.JoinHostPort(os.Getenv("HOST"), cmp.Or(os.Getenv("PORT"), "8080")))
	if err != nil {
		return err
	}
	log.Printf("serving %s on %s", models, listener.Addr())
	return serve(ctx, listener, newHandler(models))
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

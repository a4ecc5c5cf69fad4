// Command demo starts `slipway dev` in a temporary directory, deploys the
// example, checks a prediction and stops. Run it from the repository's root,
// with the path of slipway as its argument.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const example = "examples/iris/"

func main() {
	err := errors.New("usage: demo SLIPWAY")
	if len(os.Args) == 2 {
		err = run(os.Args[1])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(slipway string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "slipway-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	command := func(args ...string) *exec.Cmd {
		fmt.Println("$ slipway", strings.Join(args, " "))
		cmd := exec.Command(slipway, args...)
		// The demo must never reach a server of the user's own.
		cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SLIPWAY_") })
		cmd.Env = append(cmd.Env, "SLIPWAY_DIR="+dir)
		return cmd
	}

	var log bytes.Buffer
	dev := command("dev", "--listen", "127.0.0.1:0")
	dev.Stderr = &log
	if err := dev.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- dev.Wait() }()
	for !exists(filepath.Join(dir, "dev.json")) && ctx.Err() == nil {
		select {
		case err := <-exited:
			return fmt.Errorf("slipway dev ended: %w\n%s", err, &log)
		case <-time.After(20 * time.Millisecond):
		}
	}

	err = deploy(ctx, command("apply", "-f", example+"service.yaml"))
	_ = dev.Process.Signal(syscall.SIGTERM) // after Ctrl-C it is stopping already
	if stopErr := <-exited; stopErr != nil {
		return errors.Join(err, fmt.Errorf("slipway dev did not stop cleanly: %w\n%s", stopErr, &log))
	}
	fmt.Println("Slipway has stopped.")
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func deploy(ctx context.Context, apply *exec.Cmd) error {
	apply.Stderr = os.Stderr
	out, err := apply.Output()
	if err != nil {
		return fmt.Errorf("slipway apply: %w", err)
	}
	url := strings.TrimSpace(string(out)) + "/v2/models/iris/infer"
	fmt.Printf("%s$ curl -d @%srequest.json %s\n", out, example, url)
	question, err := os.ReadFile(example + "request.json")
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(question))
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	fmt.Printf("%s", answer)
	if resp.StatusCode != http.StatusOK || !bytes.Contains(answer, []byte(`["setosa"]`)) {
		return errors.New("the flower is a setosa, and the service says otherwise")
	}
	fmt.Println("The flower is a setosa, so the prediction is correct.")
	return nil
}

package cli

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"

	"github.com/slipway-ml/slipway/internal/client"
)

// The exit codes, from best to worst.
const (
	exitDone     = 0
	exitFailed   = 1
	exitBadInput = 2
	exitNoAnswer = 3
)

// errReported stands for failures that the user has been told of already.
var errReported = errors.New("reported")

type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// BadInput makes an error exit 2. Any other error of an extra command exits 1.
func BadInput(err error) error {
	if err == nil {
		return nil
	}
	return exitError{err, exitBadInput}
}

func badInputf(format string, args ...any) error { return BadInput(fmt.Errorf(format, args...)) }

// exitWith ends a command that has said all there is to say.
func exitWith(code int) error {
	if code == exitDone {
		return nil
	}
	return exitError{errReported, code}
}

func exitCode(err error) int {
	if err == nil {
		return exitDone
	}
	if coded, ok := errors.AsType[exitError](err); ok {
		return coded.code
	}
	if client.IsOutage(err) {
		return exitNoAnswer
	}
	if refused, ok := errors.AsType[*client.Error](err); ok && refused.Code < http.StatusInternalServerError {
		return exitBadInput
	}
	return exitFailed
}

// explain adds what to do next to the errors that any command can meet.
func (a *app) explain(err error) string {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return err.Error() + "\nIf a private authority signed it, name that one's PEM file with --ca-file or SLIPWAY_CA_FILE."
	}
	if _, ok := errors.AsType[*client.UnreachableError](err); ok {
		return err.Error() + "\n" + startAdvice
	}
	if refused, ok := errors.AsType[*client.Error](err); ok && refused.Code == http.StatusUnauthorized {
		return err.Error() + "\nGive the server's token with --token or SLIPWAY_TOKEN, or its file with --token-file. That of `slipway dev` is in its dev.json."
	}
	if errors.Is(err, context.Canceled) {
		return "interrupted"
	}
	return err.Error()
}

// interruptible runs work that takes no context, and abandons it when ctx ends.
func interruptible[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}

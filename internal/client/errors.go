package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
)

const maxErrorBytes = 1 << 20

// Error is a server's refusal of a call.
type Error struct {
	// Code is the HTTP status.
	Code    int
	Reason  fault.Reason
	Message string
	// RetryAfter is how long a server that limits the rate asks to be left alone.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }

// UnreachableError means that no Slipway server answered, or that it broke off.
type UnreachableError struct {
	Server string
	Err    error
}

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("cannot reach the server at %s: %v", e.Server, e.Err)
}

func (e *UnreachableError) Unwrap() error { return e.Err }

// IsOutage reports whether the server is away or asks to be tried again.
func IsOutage(err error) bool {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Code == http.StatusServiceUnavailable
	}
	_, ok := errors.AsType[*UnreachableError](err)
	return ok
}

// refusal is nil for a successful answer.
func (c *Client) refusal(resp *http.Response) error {
	if resp.StatusCode/100 == 2 {
		return nil
	}
	var body api.Error
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxErrorBytes)).Decode(&body); err == nil && body.Reason != "" {
		return &Error{Code: resp.StatusCode, Reason: body.Reason, Message: body.Message, RetryAfter: retryAfter(resp)}
	}
	// A proxy in front of the server refuses in its own words.
	switch resp.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		return &Error{Code: resp.StatusCode, Reason: fault.Unauthorized, Message: c.server + " answered " + resp.Status}
	case http.StatusTooManyRequests:
		return &Error{Code: resp.StatusCode, Reason: fault.RateLimited, Message: c.server + " answered " + resp.Status, RetryAfter: retryAfter(resp)}
	case http.StatusRequestEntityTooLarge:
		return &Error{Code: resp.StatusCode, Reason: fault.LimitExceeded, Message: c.server + " answered " + resp.Status}
	}
	return c.foreign(resp)
}

// retryAfter is at least a second.
func retryAfter(resp *http.Response) time.Duration {
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	return time.Duration(max(seconds, 1)) * time.Second
}

func (c *Client) foreign(resp *http.Response) error {
	if resp.StatusCode == http.StatusBadRequest && resp.TLS == nil {
		return &UnreachableError{Server: c.server, Err: fmt.Errorf("it answers %s; if it serves TLS, begin its URL with https://", resp.Status)}
	}
	return &UnreachableError{Server: c.server, Err: fmt.Errorf("its answer (%s) is not one of Slipway's", resp.Status)}
}

// hungUp is for a stream that ended early, as it does when the server shuts down.
func (c *Client) hungUp() error {
	return &UnreachableError{Server: c.server, Err: errors.New("it closed the connection")}
}

package client

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"
)

// pace is the queue of the calls that came too fast.
type pace struct {
	slowed atomic.Pointer[func()]
	turn   chan struct{}
}

// Pace makes requests and plans wait out the server's rate limit, which else refuses them. slowed is told of each wait.
func (c *Client) Pace(slowed func()) { c.pace.slowed.Store(&slowed) }

// paced has the refused calls try again one at a time, so that thousands do not knock every second.
func paced[T any](ctx context.Context, c *Client, attempt func() (T, error)) (T, error) {
	value, err := attempt()
	slowed := c.pace.slowed.Load()
	if slowed == nil || pauseAfter(err) == 0 {
		return value, err
	}
	(*slowed)()
	select {
	case <-ctx.Done():
		return value, ctx.Err()
	case c.pace.turn <- struct{}{}:
		defer func() { <-c.pace.turn }()
	}
	for {
		if value, err = attempt(); pauseAfter(err) == 0 {
			return value, err
		}
		select {
		case <-ctx.Done():
			return value, ctx.Err()
		case <-time.After(pauseAfter(err)):
		}
	}
}

// pauseAfter is 0 unless the error is a rate limit's.
func pauseAfter(err error) time.Duration {
	if refused, ok := errors.AsType[*Error](err); ok && refused.Code == http.StatusTooManyRequests {
		return refused.RetryAfter
	}
	return 0
}

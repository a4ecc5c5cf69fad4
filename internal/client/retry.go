package client

import (
	"context"
	"time"
)

const (
	// patience is how long an outage is ridden out when the caller sets no deadline.
	patience   = 30 * time.Second
	firstPause = 50 * time.Millisecond
	lastPause  = time.Second
)

// Persist repeats attempt through an outage: until ctx's deadline, or without
// one for 30 s. It gives up at once if the server has never answered. A
// long-lived attempt calls alive to say that the outage is over.
func (c *Client) Persist(ctx context.Context, attempt func(alive func()) error) error {
	_, bounded := ctx.Deadline()
	var since time.Time
	pause := firstPause
	for {
		err := attempt(func() { since, pause = time.Time{}, firstPause })
		if !IsOutage(err) || !c.met.Load() {
			return err
		}
		if since.IsZero() {
			since = time.Now()
			if c.OnOutage != nil {
				c.OnOutage(err)
			}
		}
		if !bounded && time.Since(since) >= patience {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		pause = min(2*pause, lastPause)
	}
}

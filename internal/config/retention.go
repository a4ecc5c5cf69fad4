package config

import (
	"errors"
	"time"
)

// Retention says how long what is no longer needed is kept. nats.maxAge does so for events.
type Retention struct {
	Every time.Duration `yaml:"every"`
}

func defaultRetention() Retention { return Retention{Every: time.Hour} }

func (c Config) validateRetention() error {
	if c.Retention.Every < time.Second {
		return errors.New("retention.every must be at least 1s")
	}
	return nil
}

package config

import (
	"errors"
	"math"
	"time"
)

// Retention says how long what is no longer needed is kept. nats.maxAge does so for events.
type Retention struct {
	Every     time.Duration `yaml:"every"`
	Revisions Lifetime      `yaml:"revisions"`
	Logs      Lifetime      `yaml:"logs"`
	Requests  Lifetime      `yaml:"requests"`
	// Uploads counts from when nothing names one any more.
	Uploads     Lifetime `yaml:"uploads"`
	EtcdHistory Lifetime `yaml:"etcdHistory"`
}

// Lifetime is a duration, or [Forever].
type Lifetime time.Duration

// Forever is written "forever".
const Forever Lifetime = math.MaxInt64

// Over reports whether what began at since has had its time.
func (l Lifetime) Over(since, now time.Time) bool { return now.Sub(since) > time.Duration(l) }

// UnmarshalText serves YAML and JSON alike.
func (l *Lifetime) UnmarshalText(text []byte) error {
	if string(text) == "forever" {
		*l = Forever
		return nil
	}
	d, err := time.ParseDuration(string(text))
	if err != nil {
		return errors.New("it is neither a duration such as 720h nor the word forever")
	}
	*l = Lifetime(d)
	return nil
}

// MarshalText writes what [Lifetime.UnmarshalText] reads.
func (l Lifetime) MarshalText() ([]byte, error) {
	if l == Forever {
		return []byte("forever"), nil
	}
	return []byte(time.Duration(l).String()), nil
}

func defaultRetention() Retention {
	const month = Lifetime(30 * 24 * time.Hour)
	return Retention{Every: time.Hour, Revisions: 3 * month, Logs: month, Requests: month, Uploads: month, EtcdHistory: Lifetime(15 * time.Minute)}
}

func (c Config) validateRetention() error {
	r := c.Retention
	switch {
	case r.Every < time.Second:
		return errors.New("retention.every must be at least 1s")
	case min(r.Revisions, r.Logs, r.Requests, r.Uploads) < Lifetime(time.Second):
		// Elsewhere 0 often means no limit, and here it would delete at once.
		return errors.New("retention.revisions, retention.logs, retention.requests and retention.uploads must each be at least 1s, or forever")
	case r.EtcdHistory < Lifetime(time.Minute):
		return errors.New("retention.etcdHistory must be at least 1m, since transactions and backups read from it, or forever")
	}
	return nil
}

package config

import (
	"errors"
	"time"
)

// Scope says which namespaces an installation serves.
type Scope struct {
	// Namespaces is empty for the whole cluster.
	Namespaces []string `yaml:"namespaces"`
	// Installation tells this one from others in the cluster. Empty means kubernetes.namespace.
	Installation  string        `yaml:"installation"`
	LeaseDuration time.Duration `yaml:"leaseDuration"`
}

func defaultScope() Scope { return Scope{LeaseDuration: 30 * time.Second} }

func (c Config) validateScope() error {
	if c.Scope.LeaseDuration < 2*time.Second {
		return errors.New("scope.leaseDuration must be at least 2s")
	}
	return nil
}

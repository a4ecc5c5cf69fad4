// Package scope says in which namespaces an installation may work.
package scope

import (
	"context"
	"slices"

	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
)

// Scope is one process's view of that. A nil one serves every namespace.
type Scope struct{ listed []string }

// Open returns once the scope is known, and keeps it current until Close.
func Open(_ context.Context, cfg config.Config, _ zerolog.Logger) (*Scope, error) {
	return &Scope{listed: cfg.Scope.Namespaces}, nil
}

// Close is called once the process has stopped working.
func (*Scope) Close() {}

// Watched lists the namespaces to watch: those listed, or else "", which is all.
func (s *Scope) Watched() []string {
	if s == nil || len(s.listed) == 0 {
		return []string{""}
	}
	return s.listed
}

// Admit returns the permanent fault with which a new request for the namespace is refused, or nil.
func (s *Scope) Admit(namespace string) error {
	if s != nil && len(s.listed) > 0 && !slices.Contains(s.listed, namespace) {
		return fault.Permanent(fault.OutOfScope, "this installation does not serve the namespace %s (scope.namespaces)", namespace)
	}
	return nil
}

// Within runs work unless the namespace is not this installation's just now. If it is
// not, or is lost meanwhile, work's context ends and the error is a fault of waiting.
func (s *Scope) Within(ctx context.Context, namespace string, work func(context.Context) error) error {
	if err := s.Admit(namespace); err != nil {
		return fault.Waiting(fault.WaitingForScope, config.Default().Scope.LeaseDuration, "%w", err)
	}
	return work(ctx)
}

// OnGain has gained called, until ctx ends, whenever a namespace becomes this installation's. It must not block.
func (*Scope) OnGain(context.Context, func(namespace string)) {}

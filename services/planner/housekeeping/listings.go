package housekeeping

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/scope"
	"github.com/slipway-ml/slipway/internal/state"
)

// removalTimeout bounds how long those who want a listing wait for its removal.
const removalTimeout = 30 * time.Second

var errSpared = errors.New("it was uploaded or named again")

// shelf is one namespace's listings: those of uploads, of pinned models and of build logs.
// A registry does not say how old they are, so each gets a mark when it is first seen unused.
type shelf struct {
	*pass
	namespace string
	artifacts *registry.Artifacts
	// tagged are those in the registry, and idle holds the marks.
	tagged map[string]bool
	idle   map[string]time.Time
}

func (p *pass) expireListings(ctx context.Context) error {
	namespaces, first := p.Store.Namespaces(ctx)
	for _, namespace := range namespaces {
		s := &shelf{pass: p, namespace: namespace, artifacts: p.registry.Artifacts(namespace), idle: map[string]time.Time{}}
		if err := p.Scope.Within(ctx, namespace, s.tidy); !scope.Lost(err) {
			first = cmp.Or(first, err)
		}
	}
	return first
}

func (s *shelf) tidy(ctx context.Context) (err error) {
	err = state.IdleListings(s.namespace).Each(ctx, s.Store, func(mark state.Found[state.Idle]) error {
		s.idle[mark.Name] = mark.Record.Since
		return nil
	})
	if err != nil {
		return err
	}
	if s.Uploads == config.Forever {
		return s.unmark(ctx, slices.Collect(maps.Keys(s.idle)))
	}
	if s.tagged, err = s.artifacts.Listings(ctx); err != nil || len(s.tagged)+len(s.idle) == 0 {
		return err
	}
	named, err := s.namedInRecord(ctx)
	if err != nil {
		return err
	}
	var mark, unmark, due []string
	for digest := range s.tagged {
		if _, marked := s.idle[digest]; !marked && !named[digest] {
			mark = append(mark, digest)
		}
	}
	for digest, since := range s.idle {
		switch {
		case named[digest]:
			if err := s.mend(ctx, digest); err != nil {
				return err
			}
			unmark = append(unmark, digest)
		case s.tagged[digest] && s.Uploads.Over(since, s.now):
			due = append(due, digest)
		case !s.tagged[digest] && s.now.Sub(since) > day:
			unmark = append(unmark, digest)
		}
	}
	if err := errors.Join(s.mark(ctx, mark), s.unmark(ctx, unmark)); err != nil || len(due) == 0 {
		return err
	}
	return s.removeAll(ctx, due)
}

func (s *shelf) mark(ctx context.Context, digests []string) error {
	return inBatches(ctx, s.pass, "", digests, func(tx *state.Tx, digest string) bool {
		tx.MarkIdle(s.namespace, digest)
		return false
	})
}

func (s *shelf) unmark(ctx context.Context, digests []string) error {
	return inBatches(ctx, s.pass, "", digests, func(tx *state.Tx, digest string) bool {
		tx.Unmark(s.namespace, digest)
		return false
	})
}

// mend brings back a listing that a running stage found in place just before it was removed. That is why a mark outlasts its listing.
func (s *shelf) mend(ctx context.Context, digest string) error {
	if s.tagged[digest] {
		return nil
	}
	if err := s.artifacts.Retain(ctx, digest); err != nil && fault.Of(err).Reason != fault.SourceNotFound {
		return err
	}
	return nil
}

func (s *shelf) removeAll(ctx context.Context, due []string) error {
	named, err := s.namedInCluster(ctx)
	if err != nil {
		return err
	}
	for _, digest := range due {
		if !named[digest] {
			if err := s.remove(ctx, digest); err != nil && !errors.Is(err, errSpared) {
				return err
			}
		}
		if err := s.mark(ctx, []string{digest}); err != nil {
			return err
		}
	}
	return nil
}

// remove holds a claim meanwhile, so that no upload and no plan takes the listing to be there.
func (s *shelf) remove(ctx context.Context, digest string) error {
	claim, err := s.Store.ClaimRemoval(ctx, s.namespace, digest, func(tx *state.Tx) error {
		if mark := tx.Idle(s.namespace, digest); mark == nil || !mark.Since.Equal(s.idle[digest]) {
			return errSpared
		}
		return tx.Fence(s.claim)
	})
	if err != nil {
		return err
	}
	defer claim.Release()
	ctx, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	if err := s.artifacts.RemoveListing(ctx, digest); err != nil {
		return fmt.Errorf("%w; let Slipway delete manifests there, or set retention.uploads to forever", err)
	}
	s.expired["listings"]++
	return nil
}

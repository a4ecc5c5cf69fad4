package state

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/events"
)

const idlePrefix = "idle/"

// Idle marks a listing in the registry, an upload's or any other, that nothing is known to need.
// None is removed without a mark that has lain for retention.uploads.
type Idle struct {
	Since time.Time `json:"since"`
}

func idleKey(namespace, digest string) string { return idlePrefix + namespace + "/" + digest }

// IdleListings is the table of a namespace's marks, named by digest.
func IdleListings(namespace string) Table[Idle] { return Table[Idle]{idleKey(namespace, "")} }

// Idle is nil for a listing with no mark.
func (tx *Tx) Idle(namespace, digest string) *Idle { return get[Idle](tx, idleKey(namespace, digest)) }

// MarkIdle starts a listing's time, or starts it anew.
func (tx *Tx) MarkIdle(namespace, digest string) {
	put(tx, idleKey(namespace, digest), &Idle{Since: tx.Now})
}

// Unmark drops the mark.
func (tx *Tx) Unmark(namespace, digest string) { tx.delete(idleKey(namespace, digest)) }

// ClaimRemoval makes those who want a listing wait while it is removed, unless due returns an error.
func (s *Store) ClaimRemoval(ctx context.Context, namespace, digest string, due func(*Tx) error) (*Claim, error) {
	return s.claim(ctx, claimsPrefix+idleKey(namespace, digest), due)
}

// NoteUpload comes before an upload's listing is stored. It gives it the whole of retention.uploads, even if it is there already.
func (s *Store) NoteUpload(ctx context.Context, namespace, digest string) error {
	return s.spare(ctx, namespace, digest, true)
}

// Spare returns once no removal of a listing is under way, and none can begin for retention.uploads.
// One may have just ended, so the caller looks in the registry afterwards.
func (s *Store) Spare(ctx context.Context, namespace, digest string) error {
	return s.spare(ctx, namespace, digest, false)
}

func (s *Store) spare(ctx context.Context, namespace, digest string, mark bool) error {
	for {
		_, err := s.Update(ctx, func(tx *Tx) error {
			if tx.value(claimsPrefix+idleKey(namespace, digest)) != nil {
				return ErrClaimed
			}
			if mark || tx.Idle(namespace, digest) != nil {
				tx.MarkIdle(namespace, digest)
			}
			return nil
		})
		if !errors.Is(err, ErrClaimed) {
			return err
		}
		select {
		case <-time.After(claimPoll):
		case <-ctx.Done():
			return fault.Transient(fault.Unavailable, "housekeeping is removing %s; send it again", digest)
		}
	}
}

// Namespaces lists those that have ever had a service, or have an idle listing.
func (s *Store) Namespaces(ctx context.Context) ([]string, error) {
	served, err := s.folders(ctx, servicesPrefix)
	if err != nil {
		return nil, err
	}
	idle, err := s.folders(ctx, idlePrefix)
	return slices.Compact(slices.Sorted(slices.Values(append(served, idle...)))), err
}

// EachText visits, as they are at one moment, the namespace's records that can name a listing.
// Tasks come decoded too, since the data of their signals may be in base64.
func (s *Store) EachText(ctx context.Context, namespace string, text func([]byte), task func(*Task)) error {
	at, err := s.Version(ctx)
	if err != nil {
		return err
	}
	for _, folder := range []string{"revisions/", "logs/", Externals.prefix, layersPrefix} {
		err := s.scan(ctx, folder+namespace+"/", at, func(_ string, value []byte) error {
			text(value)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return s.View(ctx, func(*Tx) (err error) {
		for _, stage := range events.Stages() {
			err = errors.Join(err, s.scan(ctx, tasksPrefix+string(stage)+"/"+namespace+"/", at, func(key string, value []byte) error {
				text(value)
				task(decode[Task](key, value))
				return nil
			}))
		}
		return err
	})
}

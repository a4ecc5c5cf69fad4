package scope

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// leastPause keeps a lease that is made and deleted in a loop from costing a list each time.
const leastPause = 50 * time.Millisecond

// lookout keeps a cluster-wide installation out of the namespaces that have a lease.
// A watch can fall silent, so it only hastens the next list, and work rests on lists alone.
type lookout struct {
	*Scope
	seen map[string]*sighting
	// unwatched means that the watch's failure has been warned of.
	unwatched bool
}

func (o *lookout) step(ctx context.Context) pause {
	sent := time.Now()
	next := sent.Add(o.every())
	trying, cancel := context.WithTimeout(ctx, o.trust()/2)
	defer cancel()
	all, version, err := o.leases.list(trying)
	if err != nil {
		if ctx.Err() == nil {
			o.update(func() { o.deny(everywhere, blind(err)) })
		}
		return until(next)
	}

	seen, taken := map[string]*sighting{}, map[string]error{}
	var lapsed []*lease
	for i := range all {
		l := &all[i]
		known := o.seen[l.Namespace]
		if known == nil {
			known = &sighting{}
			o.log.Info().Str("namespace", l.Namespace).Msg("keeping out: " + heldBy(l))
		}
		seen[l.Namespace] = known
		taken[l.Namespace] = errors.New(heldBy(l) + ", and this one keeps out of that namespace; send requests to that installation")
		if known.see(l, o.duration, o.log) {
			lapsed = append(lapsed, l)
		} else if known.lapses.Before(next) {
			next = known.lapses
		}
		if known.stuck != nil {
			taken[l.Namespace] = known.stuck
		}
	}
	o.seen = seen
	o.update(func() {
		o.taken = taken
		o.extend(everywhere, sent)
	})
	for _, l := range lapsed {
		o.remove(trying, l)
	}
	return func(ctx context.Context) { o.await(ctx, version, next) }
}

// remove deletes a lapsed lease, which the next list shows. Until then the namespace is
// not free: a holder that came back would renew the lease, and go to work at once.
func (o *lookout) remove(ctx context.Context, l *lease) {
	err := o.leases.delete(ctx, l)
	if known := o.seen[l.Namespace]; err != nil && !apierrors.IsConflict(err) && known.stuck == nil {
		known.stuck = fmt.Errorf("%s, which has lapsed and cannot be deleted: %w; delete it, or give Slipway the permissions in docs/scope.md", heldBy(l), err)
		o.log.Warn().Err(known.stuck).Str("namespace", l.Namespace).Msg("still keeping out")
	}
}

func (o *lookout) await(ctx context.Context, version string, next time.Time) {
	ctx, cancel := context.WithDeadline(ctx, next)
	defer cancel()
	defer until(time.Now().Add(leastPause))(ctx)
	if err := o.leases.await(ctx, version); err != nil && ctx.Err() == nil {
		if apierrors.IsForbidden(err) && !o.unwatched {
			o.unwatched = true
			o.log.Warn().Err(err).Msgf("cannot watch Leases, so a new one takes up to %s to be seen; give Slipway the permissions in docs/scope.md", o.every())
		}
		<-ctx.Done()
	}
}

func blind(err error) error {
	advice := "work goes on once they can"
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		advice = "give Slipway the permissions in docs/scope.md, or confine it with scope.namespaces"
	}
	return fmt.Errorf("the Leases named %s cannot be read, so any namespace may be another installation's: %w; %s", LeaseName, err, advice)
}

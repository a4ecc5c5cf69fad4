package planner

import (
	"slices"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// claimRoute refuses a route that would take another service's requests. Within
// a namespace a longer path may carve a piece out of a shorter one; between two it may not.
func claimRoute(tx *state.Tx, rev *revision.Revision) error {
	users, err := hostUsers(tx, rev)
	if err == nil && users != nil && !slices.Equal(users, tx.HostUsers(rev.Route.Host)) {
		tx.PutHostUsers(rev.Route.Host, users)
	}
	return err
}

// hostUsers returns the services that have a route on a draft's host once it is accepted.
func hostUsers(tx *state.Tx, draft *revision.Revision) (users []events.Ref, err error) {
	if draft.Route == nil || !draft.Document.Spec.Deploys() {
		return nil, nil
	}
	asked := *draft.Route
	for _, ref := range tx.HostUsers(asked.Host) {
		held := routesOf(tx, ref)
		if ref == draft.Ref || slices.ContainsFunc(held, func(r revision.Route) bool { return r.Host == asked.Host }) {
			users = append(users, ref)
		}
		for _, route := range held {
			switch {
			case ref == draft.Ref || !route.Overlaps(asked):
			case ref.Namespace != draft.Ref.Namespace:
				// Whose it is, is not this namespace's to know.
				return nil, fault.Permanent(fault.Forbidden,
					"another namespace holds %s%s; choose another host, or a path that does not overlap it", route.Host, route.Path)
			case route.Path == asked.Path:
				return nil, fault.Permanent(fault.Forbidden, "the service %s has the route %s%s; choose another host or path", ref.Name, route.Host, route.Path)
			}
		}
	}
	if !slices.Contains(users, draft.Ref) {
		users = append(users, draft.Ref)
	}
	return users, nil
}

// routesOf lists those that a service has or is about to have. A failed revision's counts, since it can be replayed.
func routesOf(tx *state.Tx, ref events.Ref) (routes []revision.Route) {
	svc := tx.Service(ref)
	for _, number := range []int{svc.Planned, svc.Goal, svc.Serving} {
		if rev := tx.Revision(ref, number); rev != nil && rev.Route != nil && rev.Document.Spec.Deploys() {
			routes = append(routes, *rev.Route)
		}
	}
	return routes
}

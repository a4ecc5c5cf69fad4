package lifecycle

import (
	"slices"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// GuestsOf lists the attached models that name a service as their host, and were last asked for no later than it was.
func GuestsOf(tx *state.Tx, host *state.Service) []*state.Service {
	if host.Ref.Kind != events.KindModelService {
		return nil
	}
	return slices.DeleteFunc(tx.AttachedModels(host.Ref.Namespace), func(model *state.Service) bool { return !isGuest(model, host) })
}

func isGuest(model, host *state.Service) bool {
	return model.Attached != nil && model.Attached.Host == host.Ref.Name && !host.Place.Before(model.Place)
}

// RefuseIfHosting is for a deletion that is not to cascade.
func RefuseIfHosting(tx *state.Tx, host *state.Service) error {
	var names []string
	for _, model := range GuestsOf(tx, host) {
		if model.Life == state.Present {
			names = append(names, model.Ref.Name)
		}
	}
	if host.Life != state.Present || len(names) == 0 {
		return nil
	}
	return fault.Permanent(fault.ModelsAttached, "%s has %s; delete them first, or pass --cascade", host.Ref.Name, someModels(names))
}

// Dismiss deletes an attached model along with its host.
func Dismiss(tx *state.Tx, host, model *state.Service) {
	if model.Life != state.Present || !isGuest(model, host) {
		return
	}
	model.Place, model.Operated = host.Place, host.Place
	model.SetGoal(0)
	supersede(tx, model, fault.Deleted, "its host was deleted")
	model.Life, model.Planned = state.Deleting, 0
	if model.Owner != nil {
		model.Owner.Dismissed = true
	}
	tx.PutService(model)
}

// Detached ends the deletion of an attached model that holds no seat. Its removal is announced even if no request awaits it.
func Detached(tx *state.Tx, model *state.Service) {
	if newest := tx.Revision(model.Ref, model.Newest); newest != nil && len(model.Waiters) == 0 {
		notice{events.StageDeploy, events.ServiceRemoved, events.Served{Revision: model.Newest}}.send(tx, model.Ref, revision.Cause{TraceParent: newest.Cause.TraceParent})
	}
	Removed(tx, model)
}

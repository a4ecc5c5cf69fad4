package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// KindOf spells the kind as a document does.
func KindOf(ref events.Ref) string {
	return spec.CanonicalKind(ref.Kind)
}

// NameOf is a service's name as the API has it.
func NameOf(ref events.Ref) api.ServiceName {
	return api.ServiceName{Namespace: ref.Namespace, Kind: KindOf(ref), Name: ref.Name}
}

func blankStatus(ref events.Ref) api.Status {
	status := api.Status{
		Namespace: ref.Namespace, Kind: KindOf(ref), Name: ref.Name, Phase: api.PhaseProgressing,
		Models: []events.Model{}, Stages: map[events.Stage]api.Stage{},
	}
	for _, stage := range events.Stages() {
		status.Stages[stage] = api.Stage{State: api.StatePending}
	}
	return status
}

func deletedStatus(ref events.Ref, number int) api.Status {
	status := blankStatus(ref)
	status.Revision, status.Phase = number, api.PhaseDeleted
	return status
}

func serviceStatus(svc *state.Service) api.Status {
	status := blankStatus(svc.Ref)
	status.Labels, status.ServingRevision = svc.Labels, svc.Serving
	if svc.Serving > 0 {
		status.URL, status.Address = svc.URL, svc.Address
	}
	return status
}

// Status describes one revision.
func Status(tx *state.Tx, svc *state.Service, rev *revision.Revision) api.Status {
	status := serviceStatus(svc)
	status.Revision, status.Models = rev.Number, describeModels(rev)
	status.Notices, status.Changes, status.RollbackOf = rev.Notices, rev.Changes, rev.RollbackOf
	status.RequestedBy, status.CreatedAt, status.ReadyAt = rev.RequestedBy, rev.CreatedAt, rev.ReadyAt
	if image := rev.Front().Image; image != nil {
		status.Image = image.Ref
	}
	status.Components = describeComponents(svc, rev)
	if rev.Attached != nil {
		status.Attached = describeAttached(tx, rev)
	} else if len(rev.Hosts()) > 0 {
		status.MultiModel = describeHost(tx, rev)
	}
	status.Checkpoints = describeCheckpoints(tx, rev)
	for stage, reported := range rev.Stages {
		if reported.State == api.StatePending {
			if task := tx.Task(RevisionTask(stage, rev.Ref, rev.Number)); task != nil {
				reported = task.Status
			}
		}
		status.Stages[stage] = reported
	}
	switch failed := rev.FailedStages(); {
	case svc.Life == state.Deleting:
		if status.Phase = api.PhaseDeleting; svc.Leftover != nil {
			status.Reason, status.Message = svc.Leftover.Reason, svc.Leftover.Message
		}
	case len(failed) > 0:
		first := rev.Stages[failed[0]]
		status.Phase, status.Reason, status.Message, status.FailedAt = api.PhaseFailed, first.Reason, first.Message, first.FinishedAt
	case rev.Shelved():
		status.Phase = api.PhaseStopped
	case rev.Number == svc.Goal && svc.Held() && svc.Canary.Live:
		status.Phase, status.CanaryPercent = api.PhaseCanary, svc.Canary.Percent
		if svc.Degraded != nil {
			status.Phase, status.Reason, status.Message = api.PhaseDegraded, svc.Degraded.Reason, svc.Degraded.Message
		} else if svc.Stopped {
			status.Phase = api.PhaseStopped
		}
	case rev.Number != svc.Serving && (rev.Superseded || rev.Deployed()):
		status.Phase, status.Reason, status.Message = api.PhaseSuperseded, fault.Superseded, "a later revision took its place"
	case rev.Number != svc.Serving:
		if deploy := status.Stages[events.StageDeploy]; rev.Attached != nil && deploy.State == api.StateWaiting {
			status.Reason, status.Message = deploy.Reason, deploy.Message
		}
	case svc.Degraded != nil:
		status.Phase, status.Reason, status.Message = api.PhaseDegraded, svc.Degraded.Reason, svc.Degraded.Message
	case svc.Stopped:
		status.Phase = api.PhaseStopped
	default:
		status.Phase = api.PhaseReady
	}
	if rev.Sizing != nil {
		describeSizing(tx, svc, rev, &status)
	}
	return status
}

// describeModels falls back on the pins until the models are seeded.
func describeModels(rev *revision.Revision) []events.Model {
	models := []events.Model{}
	for _, shared := range rev.DistinctModels() {
		m, part := shared.Model, shared.Part
		pin := part.Pins.Models[m.Name]
		model := events.Model{Name: m.Name, Components: shared.Components, Files: pin.Count, Bytes: pin.Bytes, Commit: pin.Commit, Verified: events.VerifiedNone}
		if shared.Index < len(part.Models) {
			seeded := part.Models[shared.Index]
			model.Digest, model.Files, model.Bytes, model.Verified = seeded.DigestOf(m), seeded.Files, seeded.Bytes, seeded.Verified
			model.Commit, model.CheckedAgainst = seeded.From.Commit, checkedAgainst(m, seeded)
			if m.Delivery == spec.DeliveryImage {
				model.Image = seeded.Image
			}
		}
		models = append(models, model)
	}
	return models
}

func checkedAgainst(m spec.Model, seeded revision.Model) string {
	against := seeded.From.Against
	if m.SHA256 != "" {
		against += ", the document's sha256"
	}
	if m.Digest != "" {
		against += ", the document's digest"
	}
	return against
}

// Current describes a service by its newest revision. While a later request
// waits to be planned, the service is Progressing: Ready would look like the
// answer to that request. It reports false if there is no such service.
func Current(tx *state.Tx, svc *state.Service) (api.Status, bool) {
	status := serviceStatus(svc)
	if rev := tx.Revision(svc.Ref, svc.Newest); rev != nil {
		if status = Status(tx, svc, rev); status.MultiModel != nil {
			withGuests(tx, svc.Ref, status.MultiModel)
		}
	} else if svc.Life == state.Deleting {
		status.Phase = api.PhaseDeleting
	} else if Behind(svc) {
		status = behindStatus(svc)
	}
	waiting := slices.DeleteFunc(tx.Tasks(events.StagePlan, svc.Ref), func(t *state.Task) bool {
		return t.Place.Before(svc.Place) || t.Signal.Subject == svc.Ref.Subject(events.RequestDeleted)
	})
	if len(waiting) == 0 || svc.Life == state.Deleting {
		return status, svc.Life != state.Absent
	}
	status.Phase, status.Reason, status.Message, status.FailedAt = api.PhaseProgressing, "", "", time.Time{}
	status.Stages = blankStatus(svc.Ref).Stages
	status.Stages[events.StagePlan] = waiting[0].Status
	return status, true
}

// List describes a namespace's services, or with "" all of them, in order of namespace and name.
func List(tx *state.Tx, namespace string) []api.Status {
	tx.PrefetchSeats(namespace)
	refs := map[events.Ref]bool{}
	for _, svc := range tx.Services(namespace) {
		refs[svc.Ref] = true
	}
	for _, task := range tx.AllTasks() {
		if namespace == "" || task.ID.Ref.Namespace == namespace {
			refs[task.ID.Ref] = true
		}
	}
	statuses := []api.Status{}
	for ref := range refs {
		if status, exists := Current(tx, tx.Service(ref)); exists {
			statuses = append(statuses, status)
		}
	}
	slices.SortFunc(statuses, func(a, b api.Status) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return statuses
}

// RequestStatus describes a request: as it ended, or by how far it has come.
func RequestStatus(tx *state.Tx, req *state.Request) api.Status {
	if req.Outcome != nil {
		return *req.Outcome
	}
	svc := tx.Service(req.Ref)
	status := serviceStatus(svc)
	var outcome events.Name
	if req.ExternalKey != "" {
		if rev := tx.Revision(req.Ref, svc.Planned); rev != nil && usesExternal(rev, req) {
			status = Status(tx, svc, rev)
			outcome = map[api.Phase]events.Name{
				api.PhaseReady: events.ServiceReady, api.PhaseCanary: events.ServiceReady, api.PhaseStopped: events.ServiceStopped, api.PhaseFailed: events.StageFailed,
			}[status.Phase]
		}
	} else if rev := tx.Revision(req.Ref, req.Revision); rev != nil {
		status = Status(tx, svc, rev)
		if slices.Contains([]api.Phase{api.PhaseReady, api.PhaseCanary, api.PhaseStopped}, status.Phase) {
			status.Phase = api.PhaseProgressing // until the deployer has looked
		}
	} else if task := tx.Task(PlanTask(req.Ref, req.Cause.Key)); task != nil {
		status.Stages[events.StagePlan] = task.Status
	}
	status.Request = &api.Request{ID: req.Cause.ID, Source: req.Cause.Source, Changed: req.Changed, Outcome: outcome}
	return status
}

func usesExternal(rev *revision.Revision, req *state.Request) bool {
	return slices.ContainsFunc(rev.Document.Spec.Graph(), func(s spec.Component) bool {
		if req.Event == events.ImageBuilt {
			return s.Build != nil && s.Build.External == req.ExternalKey
		}
		return slices.ContainsFunc(s.Models, func(m spec.Model) bool { return m.External == req.ExternalKey })
	})
}

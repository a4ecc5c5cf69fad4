package planner

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/preset"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// decision is what a request comes to, given the record. It has either a draft or a commit.
type decision struct {
	service *state.Service
	request *state.Request
	task    *state.Task

	// draft is the revision asked for, with only the pins that it keeps from revision basis.
	draft *revision.Revision
	basis int
	// planned is the revision that the draft would follow, or nil.
	planned *revision.Revision
	// replayed is the revision whose failed stages a replay runs again, or nil.
	replayed *revision.Revision
	// commit does what needs no pinning. floor is the highest revision that the target holds.
	commit func(tx *state.Tx, floor int) error
}

// overtake has the request end as superseded.
func (d *decision) overtake() {
	svc, req := d.service, d.request
	d.commit = func(tx *state.Tx, _ int) error {
		lifecycle.Overtaken(tx, svc, req)
		return nil
	}
}

// decide reads nothing but the record, so that it can be repeated inside the transaction that commits.
func (p *planner) decide(tx *state.Tx, task *state.Task) (decision, error) {
	svc, req := tx.Service(task.ID.Ref), tx.Request(task.ID.Ref.Namespace, task.ID.Request)
	d := decision{service: svc, request: req, task: task}
	if err := lifecycle.RefuseIfBehind(svc, req.Event); err != nil {
		return d, err
	}
	e, err := bus.Decode(nil, task.Signal.Event)
	if err != nil {
		return d, err
	}
	switch {
	case isOutdated(svc, req):
		d.overtake()
		return d, nil
	case req.SizedBy != nil:
		if err := admitResult(tx, &d); err != nil || d.commit != nil {
			return d, err
		}
	case req.By.Via == api.ViaResource:
		svc.Owner.Place = task.Place
	default:
		if err := p.respectOwner(tx, svc, req.Event); err != nil {
			return d, err
		}
	}
	if err := cmp.Or(refuseForAttached(svc, req.Event), refuseForSizing(svc, req.Event)); err != nil {
		return d, err
	}
	if change := operations[req.Event]; change != nil {
		err = operate(tx, &d, change, e.Data())
		return d, err
	}
	decide := map[events.Name]func(*state.Tx, *decision, []byte) error{
		events.RequestCreated: p.create, events.RequestPatched: p.patch, events.RequestDeleted: deletion,
		events.RequestReplayed: p.replay, events.RequestRolledBack: rollback, events.RequestPromoted: p.promote,
		events.RequestRefreshed: p.refresh,
	}[req.Event]
	if decide == nil {
		return d, fault.Permanent(fault.Unsupported, "this release does not take %s", req.Event)
	}
	if task.Place.Before(svc.Place) {
		err = p.overtaken(tx, &d, e.Data())
		return d, err
	}
	if buildsOnEarlier(req.Event) {
		if err := awaitService(tx, &d); err != nil {
			return d, err
		}
	}
	svc.Place = task.Place
	if err = decide(tx, &d, e.Data()); d.draft != nil {
		force(d.draft, req.Cause.Key)
		d.planned = tx.Revision(svc.Ref, svc.Planned)
	}
	return d, err
}

// awaitService lets the earlier requests be planned, and then needs the service to exist.
func awaitService(tx *state.Tx, d *decision) error {
	svc := d.service
	if err := awaitTurn(tx, svc, d.request, d.task); err != nil || svc.Life == state.Present {
		return err
	}
	return fault.Permanent(fault.NotFound, "there is no service %s in the namespace %s; apply its document first", svc.Ref.Name, svc.Ref.Namespace)
}

// overtaken deals with a request that a later one has beaten to the record. Who
// won the race should not show: a bad document is rejected all the same, and
// one that asks for what the winner did shares its outcome.
func (p *planner) overtaken(tx *state.Tx, d *decision, data []byte) error {
	svc, req := d.service, d.request
	d.overtake()
	if req.Event != events.RequestCreated {
		return nil
	}
	asked, err := p.draft(svc.Ref.Namespace, data)
	if err != nil {
		return err
	}
	if winner := tx.Revision(svc.Ref, svc.Planned); winner != nil && len(winner.FailedStages()) == 0 && winner.SameSpec(asked) {
		d.commit = func(tx *state.Tx, _ int) error { return lifecycle.Rerun(tx, svc, winner, req, nil) }
	}
	return nil
}

func (p *planner) create(tx *state.Tx, d *decision, data []byte) error {
	draft, err := p.draft(d.service.Ref.Namespace, data)
	if err != nil {
		return err
	}
	if d.service.Life == state.Deleting {
		return fault.Waiting(fault.WaitingForDeletion, patience(tx, d.task.CreatedAt), "waiting for the deletion of the service to finish")
	}
	d.draft = draft
	keepPresets(tx, d.service, draft)
	if planned := tx.Revision(d.service.Ref, d.service.Planned); planned != nil {
		d.draft.Update(func(part *revision.Revision) { inherit(part, kinOf(part, planned)) })
	}
	return nil
}

func (p *planner) patch(tx *state.Tx, d *decision, data []byte) error {
	base := tx.Revision(d.service.Ref, d.service.Planned)
	if base == nil {
		return fault.Permanent(fault.NotFound, "no revision of %s has been planned, so there is nothing to patch; apply a whole document", d.service.Ref.Name)
	}
	options := p.specOptions(base.Ref.Namespace)
	doc := base.Sent()
	options.Kind = doc.Kind()
	patch, err := spec.ParsePatch(data, options)
	if err != nil {
		return invalidDocument(err)
	}
	doc.Metadata().Labels = d.service.Labels
	if doc, err = patch.Apply(doc, options); err != nil {
		return invalidDocument(err)
	}
	d.draft, d.basis = patched(base, doc, patch), base.Number
	return nil
}

func deletion(tx *state.Tx, d *decision, data []byte) error {
	var options events.DeleteOptions
	if json.Unmarshal(data, &options) != nil {
		return fault.Permanent(fault.InvalidRequest, `the data of request-deleted must be {} or {"cascade": false}`)
	}
	svc, req := d.service, d.request
	cascade := options.Cascade == nil || *options.Cascade
	if !cascade {
		if err := lifecycle.RefuseIfHosting(tx, svc); err != nil {
			return err
		}
	}
	if svc.Life == state.Present {
		svc.Cascade = cascade
	}
	d.commit = func(tx *state.Tx, floor int) error { return lifecycle.Delete(tx, svc, req, floor) }
	return nil
}

func (p *planner) replay(tx *state.Tx, d *decision, data []byte) error {
	var options events.ReplayOptions
	if err := readOptions(data, &options, `{} or {"stage": "seed"}`); err != nil {
		return err
	}
	rev := tx.Revision(d.service.Ref, d.service.Newest)
	stages := rev.FailedStages()
	switch named := options.Stage; {
	case named == "":
	case !slices.Contains(events.Stages(), named):
		return fault.Permanent(fault.InvalidRequest, "there is no stage %q; name plan, build, seed or deploy", named)
	case rev.Stages[named].State == api.StateSucceeded:
		return fault.Permanent(fault.InvalidRequest, "stage %s of revision %d has succeeded, and finished stages stay finished; name a failed stage, or none", named, rev.Number)
	case !slices.Contains(stages, named):
		return fault.Permanent(fault.InvalidRequest, "stage %s of revision %d has not failed; name a failed stage, or none", named, rev.Number)
	default:
		stages = []events.Stage{named}
	}
	if !rev.Planned() {
		d.draft, d.basis = redraft(rev), rev.Number
		return nil
	}
	// It asks for nothing new, so it overtakes no earlier request that is still being planned.
	d.service.Place = tx.Service(d.service.Ref).Place
	if len(stages) > 0 {
		d.replayed = rev
	}
	decided := *d
	d.commit = func(tx *state.Tx, _ int) error { return p.rerun(tx, decided, rev, stages) }
	return nil
}

func rollback(tx *state.Tx, d *decision, data []byte) error {
	var options events.RollbackOptions
	if err := readOptions(data, &options, `{} or {"to": 2}`); err != nil {
		return err
	}
	svc := d.service
	to := tx.Revision(svc.Ref, options.To)
	if options.To == 0 {
		for _, rev := range tx.Revisions(svc.Ref) {
			if rev.Number != svc.Newest && !rev.ReadyAt.IsZero() {
				to = rev
			}
		}
	}
	switch {
	case to == nil && options.To == 0:
		return fault.Permanent(fault.InvalidRequest, "no revision of %s before the newest was ever Ready, so there is none to roll back to", svc.Ref.Name)
	case to == nil:
		return lifecycle.NoRevision(svc, options.To)
	case !to.Planned():
		return fault.Permanent(fault.InvalidRequest, "revision %d of %s was never pinned, so it cannot be rolled back to", to.Number, svc.Ref.Name)
	}
	d.draft, d.basis = redraft(to), to.Number
	d.draft.RollbackOf = to.Number
	if !to.ReadyAt.IsZero() {
		d.draft.Defaults = to.Defaults
		d.draft.Update(func(part *revision.Revision) {
			was := to.Part(part.Component)
			part.Defaults, part.Route = was.Defaults, was.Route
		})
	}
	return nil
}

// readOptions refuses a field that it does not know: a misspelt "to" would roll back to the wrong revision.
func readOptions[T events.ReplayOptions | events.RollbackOptions | events.ScaleOptions | events.RestartOptions | events.RefreshOptions | struct{}](data []byte, options *T, example string) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(options); err != nil {
		return fault.Permanent(fault.InvalidRequest, "the event's data must be such as %s: %w", example, err)
	}
	return nil
}

func (p *planner) specOptions(namespace string) spec.Options {
	limits := p.Config.Limits
	return spec.Options{Namespace: namespace, MaxBytes: limits.DocumentBytes, MaxModels: limits.Models, MaxComponents: limits.Components}
}

// draft reads the one document of a request.
func (p *planner) draft(namespace string, data []byte) (*revision.Revision, error) {
	options := p.specOptions(namespace)
	options.Runtimes = slices.Sorted(maps.Keys(preset.Of(p.Config)))
	docs, err := spec.ParseDocuments(data, options)
	if err != nil {
		return nil, invalidDocument(err)
	}
	if len(docs) > 1 {
		return nil, fault.Permanent(fault.InvalidDocument, "the data holds %d documents; send one event for each", len(docs))
	}
	return revision.Draft(docs[0]), nil
}

func invalidDocument(err error) error {
	if errors.Is(err, spec.ErrTooLarge) {
		return fault.Permanent(fault.LimitExceeded, "%w", err)
	}
	return fault.Permanent(fault.InvalidDocument, "%w", err)
}

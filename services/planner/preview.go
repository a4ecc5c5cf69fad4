package planner

import (
	"context"
	"fmt"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/internal/upload"
	"github.com/slipway-ml/slipway/pkg/events"
)

// Preview implements [httpapi.Planner]. It pins as a real request would, and stores nothing.
func (p *planner) Preview(ctx context.Context, namespace string, req api.PlanRequest) (api.Plan, error) {
	doc, err := p.parse(namespace, req.Document)
	if err != nil {
		return api.Plan{}, err
	}
	if doc.Metadata.Namespace != namespace {
		return api.Plan{}, fault.Permanent(fault.SubjectMismatch, "the document is for the namespace %s, not %s", doc.Metadata.Namespace, namespace)
	}
	draft := &revision.Revision{Ref: events.ModelService(namespace, doc.Metadata.Name), Document: doc}
	if err := p.review(draft); err != nil {
		return api.Plan{}, err
	}
	pinner := p.pinner(namespace)
	if pinner.sources["upload"], err = withUnsent(pinner.sources["upload"], req.Listings); err != nil {
		return api.Plan{}, err
	}
	plan := api.Plan{Namespace: namespace, Kind: doc.Kind, Name: doc.Metadata.Name, Models: []api.ModelPlan{}}
	failures := pinner.pin(ctx, draft)
	for _, m := range doc.Spec.Models {
		pin := draft.Pins.Models[m.Name]
		model := api.ModelPlan{Name: m.Name, External: m.External, Files: pin.Count, Bytes: pin.Bytes}
		if resolved, ok := pinner.models[m.Name]; ok {
			model.StoredBytes = p.target.Stored(namespace, resolved)
			if err := transfer.Check(resolved); err != nil {
				failures = append(failures, fault.Of(fmt.Errorf("model %s: %w", m.Name, err)))
			}
		}
		plan.Models = append(plan.Models, model)
	}
	for _, f := range failures {
		if isRejection(f) {
			return api.Plan{}, f
		}
		plan.Failures = append(plan.Failures, api.Error{Reason: f.Reason, Message: f.Error()})
	}
	plan.Notices = draft.Notices
	err = p.Store.View(ctx, func(tx *state.Tx) error {
		compare(tx, draft, &plan)
		return nil
	})
	return plan, err
}

// compare fills in what the draft would change.
func compare(tx *state.Tx, draft *revision.Revision, plan *api.Plan) {
	svc := tx.Service(draft.Ref)
	if build := draft.Document.Spec.Build; build == nil {
		plan.Image = draft.Pins.Image
	} else if built := tx.Image(draft.Ref, draft.BuildInputs()); built != nil {
		plan.Image = built.Ref
	} else {
		plan.Build = build.External == ""
	}
	if svc.Life != state.Present {
		plan.Action, plan.Revision = api.ActionCreate, svc.Newest+1
		return
	}
	newest := tx.Revision(svc.Ref, svc.Newest)
	plan.Action, plan.Revision = api.ActionUpdate, nextNumber(svc, draft, newest, 0)
	if same := isSame(draft, newest); same && len(newest.FailedStages()) == 0 {
		plan.Action, plan.Revision = api.ActionNone, newest.Number
		return
	} else if same || plan.Revision == newest.Number {
		plan.Action, plan.Revision = api.ActionRetry, newest.Number
	}
	if planned := tx.Revision(svc.Ref, svc.Planned); planned != nil {
		plan.Changes = draft.ChangesFrom(planned)
	}
	if serving := tx.Revision(svc.Ref, svc.Serving); serving != nil {
		plan.Restart = !draft.SamePod(serving)
	}
}

// unsent resolves uploads that the client has listed and not sent.
type unsent struct {
	source.Source
	listings map[string]source.Listing
}

func withUnsent(uploads source.Source, encoded [][]byte) (source.Source, error) {
	u := unsent{Source: uploads, listings: map[string]source.Listing{}}
	for _, data := range encoded {
		listing, err := source.Decode(data)
		if err != nil {
			return nil, err
		}
		u.listings[upload.URI(listing.Digest())] = listing
	}
	return u, nil
}

func (u unsent) Resolve(ctx context.Context, uri string) (source.Listing, error) {
	if listing, ok := u.listings[uri]; ok {
		return listing, nil
	}
	return u.Source.Resolve(ctx, uri)
}

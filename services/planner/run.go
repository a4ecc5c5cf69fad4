package planner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/fetchjob"
	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

const slowPin = 500 * time.Millisecond

// Run plans one request.
func (p *planner) Run(ctx context.Context, w *stage.Work) (stage.Commit, error) {
	ctx, name := cluster.ReadingOnce(ctx), eventOf(w.Task)
	if (buildsOnEarlier(name) || isResult(w.Task)) && w.Task.Status.Reason != fault.WaitingForRequest {
		if err := p.recordEarlier(ctx, w.Task); err != nil {
			return nil, err
		}
	}
	var before decision
	err := p.Store.View(ctx, func(tx *state.Tx) (err error) {
		if before, err = p.decide(tx, w.Task); err != nil || before.draft == nil {
			return err
		}
		return awaitHost(tx, before.draft, w.Task)
	})
	if err != nil {
		return nil, err
	}
	if before.draft != nil {
		if err := p.complete(ctx, w, before.draft, before.planned); err != nil {
			return nil, err
		}
	}
	if before.replayed != nil {
		if err := p.readmit(ctx, before.replayed); err != nil {
			return nil, err
		}
		if err := p.reroute(ctx, before.replayed); err != nil {
			return nil, err
		}
	}
	var floor int
	// An attached model has no objects of its own.
	hasObjects := w.Task.ID.Ref.Kind == events.KindModelService
	if hasObjects && (before.draft != nil || name == events.RequestDeleted) {
		if floor, err = p.target.HighestRevision(ctx, w.Task.ID.Ref); err != nil {
			return nil, err
		}
	}
	if hasObjects && before.draft != nil {
		if err := p.noteRival(ctx, before.draft); err != nil {
			return nil, err
		}
	}
	return func(tx *state.Tx, task *state.Task) error {
		// Pinning takes time, and the record may have moved on.
		now, err := p.decide(tx, task)
		switch {
		case err != nil:
			return err
		case now.draft == nil:
			if before.replayed != nil && now.replayed != nil && before.replayed.Number == now.replayed.Number {
				if err := mendRoutes(tx, now.replayed, before.replayed); err != nil {
					return err
				}
			}
			return now.commit(tx, floor)
		case before.draft == nil || now.basis != before.basis:
			return fault.Waiting(fault.WaitingForRequest, 0, "the service changed while this request was planned")
		}
		rev := *before.draft
		return p.revise(tx, now, &rev, floor)
	}, nil
}

// complete reviews and pins a draft.
func (p *planner) complete(ctx context.Context, w *stage.Work, draft, planned *revision.Revision) error {
	if err := p.review(ctx, draft); err != nil {
		return err
	}
	pinning := p.pinning()
	pinning.options = inputs.PinOptions{Nonce: w.Task.ID.Request, Output: fetchjob.Output{Note: w.Note, Progress: w.Progress, Stalled: w.Stalled()}}
	// A slow or silent origin must not hold up the requests behind this one.
	defer time.AfterFunc(slowPin, w.StepAside).Stop()
	if failures := pinning.pinAll(ctx, draft, planned); len(failures) > 0 {
		return worst(failures)
	}
	if err := pinning.save(ctx, draft.Ref.Namespace); err != nil {
		return err
	}
	if draft.Estimates() {
		if err := p.estimate(ctx, draft); err != nil {
			return err
		}
	}
	return p.spare(ctx, draft)
}

// revise commits a pinned draft: as a new revision, unless it equals the newest.
func (p *planner) revise(tx *state.Tx, d decision, rev *revision.Revision, floor int) error {
	svc := d.service
	if d.request.SizedBy != nil && (floor > svc.Newest || rev.TakesFrom != "") {
		return lifecycle.NameTaken(svc.Ref) // by what the target holds
	}
	if d.request.Event != events.RequestRefreshed {
		svc.Labels = rev.Document.Metadata.Labels
		if rev.RollbackOf == 0 {
			lifecycle.EndOverrides(tx, svc)
		}
	} else if floor > svc.Newest || outranked(rev, tx.Revision(svc.Ref, svc.Newest), floor) {
		return fault.Permanent(fault.RefreshHeld, "the cluster runs a revision of it that this record never saw; apply its current document")
	}
	newest := tx.Revision(svc.Ref, svc.Newest)
	if floor > svc.Newest || outranked(rev, newest, floor) {
		newest = nil // the target holds work that this record never saw
	}
	if isSame(svc, rev, newest) {
		if err := mendRoutes(tx, newest, rev); err != nil {
			return err
		}
		return p.rerun(tx, d, newest, newest.FailedStages())
	}
	serving := tx.Revision(svc.Ref, svc.Serving)
	if err := cmp.Or(claimRoutes(tx, rev), lifecycle.KeepsGuests(tx, rev), lifecycle.CanaryFits(svc, rev, serving)); err != nil {
		return err
	}
	rev.Number = nextNumber(svc, rev, newest, floor)
	if d.planned != nil {
		rev.Changes = rev.ChangesFrom(d.planned)
		rev.Update(func(part *revision.Revision) {
			if was := d.planned.Part(part.Component); part.Code == nil && was != nil && part.SameBuild(was) {
				part.Code = was.CodeImage()
			}
		})
	}
	if serving != nil && !rev.Document.Spec.Deploys() {
		rev.Notices = append(slices.Clip(rev.Notices), fmt.Sprintf("deploy is false, so revision %d goes on serving; to stop it, set replicas: 0", serving.Number))
	}
	if svc.Running.Stopped && rev.Document.Spec.Deploys() {
		rev.Notices = append(slices.Clip(rev.Notices), "the service is stopped, and stays so until `slipway start`")
	}
	keepPods(rev, serving)
	return lifecycle.Start(tx, svc, rev, d.request, d.task)
}

// keepPods has no upgrade restart a pod that a revision leaves as it was. serving may be nil.
func keepPods(rev, serving *revision.Revision) {
	rev.Update(func(part *revision.Revision) {
		if was := serving.Part(part.Component); was != nil && part.SamePod(was) {
			part.Defaults = part.Defaults.Keeping(was.Defaults)
		}
	})
	rev.KeepDynamo(serving)
}

// isSame reports whether a draft asks for what the newest revision is. One whose
// seeded files have since been lost is not: only a new revision seeds them again.
func isSame(svc *state.Service, rev, newest *revision.Revision) bool {
	if newest == nil || !newest.Planned() || newest.Digest() != rev.Digest() || !newest.SameAccess(rev) {
		return false
	}
	lost := newest.Stages[events.StageDeploy].Reason == fault.SourceNotFound ||
		svc.Serving == newest.Number && svc.Degraded != nil && svc.Degraded.Reason == fault.SourceNotFound
	return !lost
}

// nextNumber is the newest revision's own if that is the same request, whose planning failed.
func nextNumber(svc *state.Service, rev, newest *revision.Revision, floor int) int {
	if newest != nil && !newest.Planned() && newest.SameSpec(rev) {
		return newest.Number
	}
	return max(svc.Newest, floor) + 1
}

func (p *planner) rerun(tx *state.Tx, d decision, rev *revision.Revision, stages []events.Stage) error {
	if len(stages) > 0 {
		if err := lifecycle.KeepsGuests(tx, rev); err != nil {
			return err
		}
		// The operator may have mended a setting since, and no pod depends on the old one. Finished stages still do.
		was, before := rev.Defaults, *rev
		rev.Defaults = p.target.Defaults(rev.Ref.Namespace)
		rev.Defaults.Initializers = was.Initializers
		if !slices.Contains(stages, events.StageSeed) || rev.Defaults.StoreClaim == "" {
			rev.Defaults.StoreClaim = was.StoreClaim
		}
		rev.Update(func(part *revision.Revision) {
			part.Defaults = rev.Defaults
			part.Defaults.Groups = withGroupSettings(before.Part(part.Component).Defaults.Groups, p.Config.Kubernetes.Groups, part.Spec())
		})
		if d.service.Serving != rev.Number {
			keepPods(rev, tx.Revision(rev.Ref, d.service.Serving))
		}
	}
	return lifecycle.Rerun(tx, d.service, rev, d.request, stages)
}

// GiveUp rejects a request that is invalid or forbidden. One that could not be
// pinned becomes a failed revision.
func (p *planner) GiveUp(tx *state.Tx, task *state.Task, f *fault.Error) error {
	if isRejection(f) {
		lifecycle.Reject(tx, tx.Request(task.ID.Ref.Namespace, task.ID.Request), f)
		return nil
	}
	d, err := p.decide(tx, task)
	if err != nil {
		return err
	}
	if d.draft == nil {
		return d.commit(tx, 0)
	}
	d.draft.Number = nextNumber(d.service, d.draft, tx.Revision(d.service.Ref, d.service.Newest), 0)
	lifecycle.FailPlan(tx, d.service, d.draft, d.request, task, f)
	return nil
}

func isRejection(f *fault.Error) bool {
	return f.Kind == fault.KindPermanent && slices.Contains([]fault.Reason{
		fault.InvalidDocument, fault.InvalidRequest, fault.Forbidden, fault.Unsupported, fault.LimitExceeded, fault.NotFound, fault.InternalError,
		fault.OwnedByResource, fault.OutOfScope, fault.ModelsAttached, fault.NameTaken, fault.RefreshHeld,
	}, f.Reason)
}

// worst picks the failure that decides: a rejection, else one that retrying cannot mend.
func worst(failures []*fault.Error) *fault.Error {
	if i := slices.IndexFunc(failures, isRejection); i >= 0 {
		return failures[i]
	}
	return failures[max(0, slices.IndexFunc(failures, func(f *fault.Error) bool { return f.Kind == fault.KindPermanent }))]
}

// Package seeder turns a revision's pinned models into checked trees of files.
package seeder

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const modelsAtOnce = 4

type seeder struct {
	stage.Env
	inputs *inputs.Inputs
}

// Run serves until ctx ends.
func Run(ctx context.Context, env stage.Env, ready func()) error {
	in, err := inputs.New(env.Config)
	if err != nil {
		return err
	}
	s := seeder{Env: env, inputs: in}
	return stage.Run(ctx, env, events.StageSeed, stage.Revisions{
		Env: env, Stage: events.StageSeed, Signals: []events.Name{events.RequestPlanned}, Outside: events.ModelsSeeded, Do: s.seed,
	}, ready)
}

// job is the work on one model.
type job struct {
	seeder
	work   *stage.Work
	rev    *revision.Revision
	model  spec.Model
	engine transfer.Engine
}

// outcome is a seeded model, and whether any of its bytes had to be moved.
type outcome struct {
	model revision.Model
	moved bool
}

func (s seeder) seed(ctx context.Context, w *stage.Work, rev *revision.Revision) (stage.Commit, error) {
	deliver := job.toStore
	if rev.Defaults.Target == config.TargetKubernetes {
		deliver = job.forInit
	}
	specs := rev.Document.Spec.Models
	models, moved, failures := make([]revision.Model, len(specs)), make([]bool, len(specs)), make([]*fault.Error, len(specs))
	sources, progress := s.inputs.Sources(rev.Ref.Namespace), newTally(rev, w.Progress)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(modelsAtOnce)
	for i, m := range specs {
		j := job{seeder: s, work: w, rev: rev, model: m, engine: transfer.Engine{
			Source: sources, IdleTimeout: s.Config.Sources.IdleTimeout, Limits: s.Config.Limits,
			Progress: progress.of(i), Log: func(line string) { w.Notef("model %s: %s", m.Name, line) },
		}}
		group.Go(func() error {
			result, err := deliver(j, groupCtx)
			if err == nil {
				models[i], moved[i] = result.model, result.moved
				return nil
			}
			// A model that waits or stumbles lets the others finish, so that the next attempt has less to do.
			if failures[i] = fault.Of(fmt.Errorf("model %s: %w", m.Name, err)); failures[i].Kind == fault.KindPermanent {
				return failures[i]
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, kind := range []fault.Kind{fault.KindTransient, fault.KindWaiting} {
		if i := slices.IndexFunc(failures, func(f *fault.Error) bool { return f != nil && f.Kind == kind }); i >= 0 {
			return nil, failures[i]
		}
	}
	if len(specs) == 0 {
		w.Note("nothing to seed: the document has no models")
	}
	return func(tx *state.Tx, task *state.Task) error {
		for _, m := range specs {
			keepExternal(tx, rev.Ref, m.External)
		}
		lifecycle.Seeded(tx, task, models, !slices.Contains(moved, true))
		return nil
	}, nil
}

// keepExternal lets later revisions name an outside key that has been used, however old it is.
func keepExternal(tx *state.Tx, ref events.Ref, key string) {
	if key == "" {
		return
	}
	if result := tx.External(ref, events.StageSeed, key); result != nil && !result.Used {
		result.Used = true
		tx.PutExternal(result)
	}
}

// pinned returns the model's files: as the planner pinned them, or as an outside system names them.
func (j job) pinned(ctx context.Context) (transfer.Request, error) {
	pin, ok := j.rev.Pins.Models[j.model.Name]
	if inherited, was := j.rev.Inherited[j.model.Name]; was && !ok {
		pin, ok = inherited.From, true
	}
	if !ok {
		return j.pinExternal(ctx)
	}
	listing, err := j.inputs.Registry.Artifacts(j.rev.Ref.Namespace).Listing(ctx, pin.Listing)
	return inputs.Transfer(j.model, pin.URI, listing), err
}

func (j job) pinExternal(ctx context.Context) (transfer.Request, error) {
	result, err := j.AwaitExternal(ctx, j.work.Task, events.ModelsSeeded, j.model.External)
	if err != nil {
		return transfer.Request{}, err
	}
	i := slices.IndexFunc(result.Models, func(m events.Model) bool { return m.Name == j.model.Name })
	if i < 0 {
		return transfer.Request{}, fault.Permanent(fault.SourceNotFound,
			"the models-seeded event with the key %q has no model of that name; publish one that has, under a new key, and name that key", result.Key)
	}
	req, err := inputs.Resolve(ctx, j.engine.Source, j.model, result.Models[i].URI)
	if err != nil {
		return req, err
	}
	j.engine.Log("pinned the outside files at " + source.Redact(req.URI))
	_, err = j.inputs.Registry.Artifacts(j.rev.Ref.Namespace).PutListing(ctx, req.Listing)
	return req, err
}

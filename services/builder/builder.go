// Package builder turns a revision into an image, pinned to its digest.
package builder

import (
	"context"

	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/engine/builtin"
	"github.com/slipway-ml/slipway/internal/image"
	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/source/yatai"
	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

type builder struct {
	stage.Env
	inputs *inputs.Inputs
}

// Run serves until ctx ends.
func Run(ctx context.Context, env stage.Env, ready func()) error {
	in, err := inputs.ForModels(env.Config)
	if err != nil {
		return err
	}
	go yatai.Register(ctx, env.Config, env.Log)
	b := builder{Env: env, inputs: in}
	return stage.Run(ctx, env, events.StageBuild, handler{stage.Revisions{
		Env: env, Stage: events.StageBuild, Signals: []events.Name{events.RequestPlanned, events.ModelsSeeded}, Outside: events.ImageBuilt, Do: b.build,
	}}, ready)
}

type handler struct{ stage.Revisions }

// Accept heeds models-seeded only where it resumes a build. It would otherwise come again and again while one runs.
func (h handler) Accept(ctx context.Context, m bus.Stored) (*stage.Signal, error) {
	signal, err := h.Revisions.Accept(ctx, m)
	if _, name, _ := events.ParseSubject(m.Subject); signal == nil || name != events.ModelsSeeded {
		return signal, err
	}
	var task *state.Task
	err = h.Env.Store.View(ctx, func(tx *state.Tx) error {
		task = tx.Task(signal.Task)
		return nil
	})
	if task != nil && task.Signal.ID != signal.EventID {
		signal = nil
	}
	return signal, err
}

// job is one attempt at a revision's image.
type job struct {
	builder
	work     *stage.Work
	rev      *revision.Revision
	registry *registry.Client
	// built means that this attempt did not find everything at hand.
	built bool
}

func (b builder) build(ctx context.Context, w *stage.Work, rev *revision.Revision) (stage.Commit, error) {
	if rev.Attached != nil {
		w.Note("nothing to build: the model runs in its host")
		return func(tx *state.Tx, task *state.Task) error {
			lifecycle.Built(tx, task, revision.Image{}, true)
			return nil
		}, nil
	}
	j := &job{builder: b, work: w, rev: rev}
	// A builder that died could not cancel the Job of the revision that this one superseded.
	j.cancelJobs(ctx, false)
	defer func() {
		// The Job of a run that was merely interrupted stays, for the next worker to adopt.
		if stage.Unwanted(ctx) {
			j.cancelJobs(context.WithoutCancel(ctx), true)
		}
	}()
	var err error
	if j.registry, err = b.inputs.RegistryFor(ctx, rev); err != nil {
		return nil, err
	}
	result, err := j.code(ctx)
	if err != nil {
		return nil, err
	}
	if len(rev.Baked()) > 0 {
		if err := j.reload(ctx); err != nil {
			return nil, err
		}
		if !j.rev.Succeeded(events.StageSeed) {
			return func(tx *state.Tx, task *state.Task) error { return lifecycle.AwaitModels(tx, task, result) }, nil
		}
		if result, err = j.bake(ctx, result); err != nil {
			return nil, err
		}
	}
	if !j.built && result.Ref != "" {
		w.Notef("nothing to build: the image is %s", result.Ref)
	}
	return func(tx *state.Tx, task *state.Task) error {
		lifecycle.Built(tx, task, result, !j.built)
		return nil
	}, nil
}

func (j *job) cancelJobs(ctx context.Context, includingOwn bool) {
	if err := builtin.Cancel(ctx, j.Config, j.inputs, j.rev, includingOwn); err != nil {
		j.work.Log.Warn().Err(err).Msg("cannot cancel the build Jobs")
	}
}

// reload picks up what the seeder has done meanwhile.
func (j *job) reload(ctx context.Context) error {
	return j.Store.View(ctx, func(tx *state.Tx) error {
		if rev := tx.Revision(j.rev.Ref, j.rev.Number); rev != nil {
			j.rev = rev
		}
		return nil
	})
}

func (j *job) bake(ctx context.Context, code revision.Image) (revision.Image, error) {
	baking := image.Baking{Namespace: j.rev.Ref.Namespace, Repository: j.repository(), Code: code, Log: j.work.Note}
	inputs := revision.Hash(code)
	for i, m := range j.rev.Spec().Models {
		if m.Delivery == spec.DeliveryBake {
			baking.Models = append(baking.Models, j.rev.Models[i])
			inputs = revision.Hash(inputs, j.rev.Models[i].Image)
		}
	}
	if earlier, err := j.recall(ctx, inputs); err != nil {
		return revision.Image{}, err
	} else if earlier != nil {
		return *earlier, nil
	}
	baked, err := image.Bake(ctx, j.registry, baking)
	if err != nil || baked.Ref == code.Ref {
		return baked, err
	}
	return baked, j.remember(ctx, inputs, baked)
}

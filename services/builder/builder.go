// Package builder turns a revision into an image, pinned to its digest.
package builder

import (
	"context"

	"github.com/slipway-ml/slipway/internal/image"
	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

type builder struct {
	stage.Env
	inputs *inputs.Inputs
}

// Run serves until ctx ends.
func Run(ctx context.Context, env stage.Env, ready func()) error {
	in, err := inputs.New(env.Config)
	if err != nil {
		return err
	}
	b := builder{Env: env, inputs: in}
	return stage.Run(ctx, env, events.StageBuild, stage.Revisions{
		Env: env, Stage: events.StageBuild, Signals: []events.Name{events.RequestPlanned}, Outside: events.ImageBuilt, Do: b.build,
	}, ready)
}

func (b builder) build(ctx context.Context, w *stage.Work, rev *revision.Revision) (stage.Commit, error) {
	built, err := b.atHand(ctx, rev)
	if err != nil {
		return nil, err
	}
	if built != nil {
		w.Notef("nothing to build: the image is %s", built.Ref)
		return func(tx *state.Tx, task *state.Task) error {
			lifecycle.Built(tx, task, *built, true)
			return nil
		}, nil
	}
	engine := b.layered
	if rev.Document.Spec.Build.External != "" {
		engine = b.external
	}
	result, err := engine(ctx, w, rev)
	if err != nil {
		return nil, err
	}
	return func(tx *state.Tx, task *state.Task) error {
		tx.PutImage(rev.Ref.Namespace, rev.BuildInputs(), result)
		lifecycle.Built(tx, task, result, false)
		return nil
	}, nil
}

// atHand returns the image if it is ready-made, or the record has one for the same inputs. A tag is never trusted for that.
func (b builder) atHand(ctx context.Context, rev *revision.Revision) (*revision.Image, error) {
	build := rev.Document.Spec.Build
	if build == nil {
		return &revision.Image{Ref: rev.Pins.Image}, nil
	}
	var earlier *revision.Image
	err := b.Store.View(ctx, func(tx *state.Tx) error {
		earlier = tx.Image(rev.Ref.Namespace, rev.BuildInputs())
		return nil
	})
	// An outside image could not be made again, and its registry may be offline during a rollback.
	if err != nil || earlier == nil || build.External != "" {
		return earlier, err
	}
	if exists, err := b.inputs.Registry.Exists(ctx, rev.Ref.Namespace, earlier.Ref); err != nil || !exists {
		return nil, err
	}
	return earlier, nil
}

func (b builder) layered(ctx context.Context, w *stage.Work, rev *revision.Revision) (revision.Image, error) {
	namespace := rev.Ref.Namespace
	build := image.Layered{
		Namespace: namespace, Repository: b.inputs.Registry.Repository(rev.Ref), Base: rev.Pins.Image, Platform: rev.Pins.Platform,
		Progress: w.Progress, Log: w.Note,
	}
	if pin := rev.Pins.Context; pin != nil {
		listing, err := b.inputs.Registry.Artifacts(namespace).Listing(ctx, pin.Listing)
		if err != nil {
			return revision.Image{}, err
		}
		build.Context = snapshot.OfUpload(listing, b.inputs.Sources(namespace, source.Credentials{}))
	}
	return image.Build(ctx, b.inputs.Registry, build)
}

func (b builder) external(ctx context.Context, w *stage.Work, rev *revision.Revision) (revision.Image, error) {
	result, err := b.AwaitExternal(ctx, w.Task, events.ImageBuilt, rev.Document.Spec.Build.External)
	if err != nil {
		return revision.Image{}, err
	}
	pinned, err := b.inputs.Registry.Pin(ctx, rev.Ref.Namespace, result.Image, rev.Pins.Platform)
	if err != nil {
		return revision.Image{}, err
	}
	w.Notef("pinned the outside image %s to %s", result.Image, pinned)
	return revision.Image{Ref: pinned}, nil
}

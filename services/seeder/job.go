package seeder

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/fetchjob"
	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// job is the work on one model.
type job struct {
	seeder
	work  *stage.Work
	rev   *revision.Revision
	model spec.Model
	out   fetchjob.Output
}

// outcome is a seeded model, how its origin was read, and whether any of its bytes had to be moved.
type outcome struct {
	model  revision.Model
	access revision.Access
	moved  bool
	bytes  traffic
}

// traffic splits a model's bytes into those that came from its origin and those that were at hand.
type traffic struct{ fetched, saved int64 }

func trafficOf(from revision.Files, fetched int64) traffic {
	return traffic{fetched: fetched, saved: from.Bytes - min(max(fetched, 0), from.Bytes)}
}

// deliveries holds what seeding means for each delivery on Kubernetes.
var deliveries = map[spec.Delivery]func(*job, context.Context) (outcome, error){
	spec.DeliveryInit:            (*job).forInit,
	spec.DeliveryVolume:          (*job).toVolume,
	spec.DeliveryBake:            (*job).toImage,
	spec.DeliveryImage:           (*job).toImage,
	revision.DeliveryClaim:       (*job).unchecked,
	revision.DeliveryInitializer: (*job).unchecked,
}

func (j *job) deliver(ctx context.Context) (outcome, error) {
	deliver := (*job).toStore
	switch {
	case j.rev.Delivery(j.model) == revision.DeliveryServer:
		deliver = (*job).unchecked
	case j.rev.Defaults.Target == config.TargetKubernetes:
		deliver = deliveries[j.rev.Delivery(j.model)]
	case j.needsImage() && j.rev.Spec().Deploys():
		deliver = (*job).toStoreAndImage
	case j.needsImage():
		deliver = (*job).toImage
	}
	if j.rev.Defaults.Target != j.Config.Target || deliver == nil {
		return outcome{}, fault.Permanent(fault.Unsupported,
			"this seeder cannot give the delivery %s on the target %s; give all four processes the same version and target", j.rev.Delivery(j.model), j.rev.Defaults.Target)
	}
	result, err := deliver(j, ctx)
	result.model.Name, result.access = j.model.Name, j.rev.Access[j.model.Name]
	if !j.needsImage() {
		result.model.Image, result.model.Form = "", "" // An earlier revision's, of another delivery.
	}
	return result, err
}

func (j *job) unchecked(context.Context) (outcome, error) {
	j.out.Note("it goes to the pod unchecked")
	return outcome{model: revision.Model{Verified: events.VerifiedNone}}, nil
}

// engine reads one URI, with the model's credentials.
func (j *job) engine(ctx context.Context, uri string) (transfer.Engine, error) {
	src, err := j.inputs.Origin(ctx, j.rev.Ref.Namespace, uri, j.rev.Access[j.model.Name])
	return transfer.Engine{
		Source: src, IdleTimeout: j.Config.Sources.IdleTimeout, Limits: j.Config.Limits, Progress: j.out.Progress, Log: j.out.Note,
	}, err
}

func (j *job) listing(ctx context.Context, pin revision.Files) (source.Listing, error) {
	return j.inputs.Registry.Artifacts(j.rev.Ref.Namespace).Listing(ctx, pin.Listing)
}

// pinned returns the model's files: as the planner pinned them, or as an outside system names them.
func (j *job) pinned(ctx context.Context) (transfer.Request, error) {
	pin, ok := j.rev.Pins.Models[j.model.Name]
	if inherited, was := j.rev.Inherited[j.model.Name]; was && !ok {
		pin, ok = inherited.From, true
	}
	if !ok {
		return j.pinExternal(ctx)
	}
	listing, err := j.listing(ctx, pin)
	return inputs.Transfer(j.model, pin.URI, listing), err
}

// request says how to read the model again, if an earlier revision found known, and else for the first time.
func (j *job) request(ctx context.Context, known revision.Model) (req transfer.Request, err error) {
	if known.Copied {
		req.URI = known.From.URI
		req.Listing, err = j.listing(ctx, known.From)
	} else {
		req, err = j.pinned(ctx)
	}
	// The same pin must give the same bytes, even from an origin that keeps no versions.
	req.Digest = cmp.Or(known.Digest, req.Digest)
	return req, err
}

// firstCheck is how a model counts as verified: a digest that Slipway itself once computed makes the first check no stronger.
func firstCheck(known revision.Model, now events.Verified) events.Verified {
	if known.Verified == "" || known.Verified == events.VerifiedAtStart {
		return now
	}
	return known.Verified
}

func (j *job) pinExternal(ctx context.Context) (transfer.Request, error) {
	result, err := j.AwaitExternal(ctx, j.work.Task, events.ModelsSeeded, j.model.External)
	if err != nil {
		return transfer.Request{}, err
	}
	i := slices.IndexFunc(result.Models, func(m events.Model) bool { return m.Name == j.model.Name })
	if i < 0 {
		return transfer.Request{}, fault.Permanent(fault.SourceNotFound,
			"the models-seeded event with the key %q has no model of that name; publish one that has, under a new key, and name that key", result.Key)
	}
	nonce := fmt.Sprint(j.rev.Cause.Key, j.rev.Number)
	req, access, err := j.inputs.PinModel(ctx, j.rev, j.model, result.Models[i].URI, inputs.PinOptions{Nonce: nonce, Output: j.out})
	if err != nil {
		return req, err
	}
	j.rev = j.rev.WithAccess(j.model.Name, access)
	j.out.Note("pinned the outside files at " + source.Redact(req.URI))
	_, err = j.inputs.Registry.Artifacts(j.rev.Ref.Namespace).PutListing(ctx, req.Listing)
	return req, err
}

// stored is the outcome of a transfer into a store.
func (j *job) stored(from revision.Files, result transfer.Result) outcome {
	j.out.Note(fmt.Sprintf("%s, verified by %s, stored as %s", inputs.Describe(result.Files, result.Bytes), result.Verified, result.Digest))
	return outcome{moved: result.Fetched > 0, bytes: trafficOf(from, result.Fetched), model: revision.Model{
		From: from, Digest: result.Digest, Files: result.Files, Bytes: result.Bytes, Verified: result.Verified,
	}}
}

// atHand is the outcome when an earlier revision's tree is still there.
func (j *job) atHand(inherited revision.Model) outcome {
	j.out.Note("already in the store as " + inherited.Digest)
	j.out.Progress(inherited.From.Bytes, inherited.From.Bytes)
	return outcome{model: inherited, bytes: trafficOf(inherited.From, 0)}
}

package seeder

import (
	"context"
	"fmt"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/fetchjob"
	"github.com/slipway-ml/slipway/internal/image"
	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/internal/weights"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// needsImage reports whether the model is to be pushed as one. Code that runs on the host has no image to bake it into.
func (j *job) needsImage() bool {
	return j.model.Delivery == spec.DeliveryImage || j.model.Delivery == spec.DeliveryBake && !j.rev.Pins.Build.OnHost
}

// push is the request's own repository, or nil.
func (j *job) push() *spec.Push {
	if build := j.rev.Document.Spec.Build; build != nil {
		return build.Push
	}
	return nil
}

func (j *job) packer(ctx context.Context) (weights.Packer, error) {
	namespace, platform := j.rev.Ref.Namespace, j.inputs.Registry
	client, err := j.inputs.RegistryFor(ctx, j.rev)
	p := weights.Packer{
		Client: client, Namespace: namespace, Repository: platform.WeightsRepository(namespace),
		Form: weights.FormOf(j.rev, j.model), Memory: j.Store.Layers(namespace), Artifacts: platform.Artifacts(namespace),
	}
	if push := j.push(); push != nil {
		p.Repository = push.Repository
	}
	return p, err
}

// form tells whether an earlier image would do. One that stands alone has the operator's base, and one to be baked has none.
func (j *job) form(packer weights.Packer) string {
	return string(j.model.Delivery) + " " + packer.Form.String()
}

// toImage sends the model from its origin straight to the registry.
func (j *job) toImage(ctx context.Context) (outcome, error) {
	packer, err := j.packer(ctx)
	if err != nil {
		return outcome{}, err
	}
	known := j.rev.Inherited[j.model.Name]
	if known.Image, err = j.inheritedImage(ctx, packer); known.Image != "" || err != nil {
		return outcome{model: known, bytes: trafficOf(known.From, 0)}, err
	}
	req, err := j.request(ctx, known)
	if err != nil {
		return outcome{}, err
	}
	known.From = inputs.Pin(req.URI, req.Listing)
	var packed api.Fetched
	if j.rev.Access[j.model.Name].Identity {
		packed, err = packer.Once(ctx, req, func() (api.Fetched, error) { return j.packByJob(ctx, packer, req, known) })
	} else {
		packed, err = j.packHere(ctx, packer, req)
	}
	if err != nil {
		return outcome{}, err
	}
	result := outcome{moved: packed.FetchedBytes > 0, bytes: trafficOf(known.From, packed.FetchedBytes), model: revision.Model{
		From: known.From, Copied: known.Copied, Digest: packed.Digest, Files: packed.Files, Bytes: packed.Bytes,
		Verified: firstCheck(known, packed.Verified),
	}}
	return j.withImage(ctx, packer, result, packed.Image)
}

func (j *job) packHere(ctx context.Context, packer weights.Packer, req transfer.Request) (api.Fetched, error) {
	engine, err := j.engine(ctx, req.URI)
	if err != nil {
		return api.Fetched{}, err
	}
	return packer.Pack(ctx, engine, req)
}

func (j *job) packByJob(ctx context.Context, packer weights.Packer, req transfer.Request, known revision.Model) (api.Fetched, error) {
	layers, err := packer.Known(ctx, req)
	if err != nil {
		return api.Fetched{}, err
	}
	out := j.out
	out.Layer = func(layer api.Layer) {
		if err := packer.Memory.PutLayer(ctx, layer); err != nil {
			j.work.Log.Warn().Err(err).Msg("cannot remember a layer")
		}
	}
	packed, err := j.inputs.Jobs.Pack(ctx, j.rev, j.model, known, fetchjob.Packing{
		Client: packer.Client, Repository: packer.Repository, Push: j.push(), Form: packer.Form, Known: layers,
	}, out)
	if err != nil && fault.Of(err).Reason == fault.ChecksumMismatch {
		packer.Distrust(ctx, req)
	}
	return packed, err
}

// toStoreAndImage is for the local target, which serves from its store. The origin is read once, into that.
func (j *job) toStoreAndImage(ctx context.Context) (outcome, error) {
	packer, err := j.packer(ctx)
	if err != nil {
		return outcome{}, err
	}
	result, err := j.toStore(ctx)
	if err != nil {
		return outcome{}, err
	}
	result.model.Form = j.form(packer)
	if result.model.Image, err = j.inheritedImage(ctx, packer); result.model.Image != "" || err != nil {
		return result, err
	}
	st, err := store.Open(j.Config.StoreDir(j.rev.Ref.Namespace))
	if err != nil {
		return outcome{}, err
	}
	packed, err := packer.PackStored(ctx, transfer.Engine{Limits: j.Config.Limits, Progress: j.out.Progress, Log: j.out.Note}, st, result.model.Digest)
	if err != nil {
		return outcome{}, err
	}
	result.moved = result.moved || packed.FetchedBytes > 0
	return j.withImage(ctx, packer, result, packed.Image)
}

// inheritedImage returns what an earlier revision pushed from the same pins, or "" if that has another form or is gone.
func (j *job) inheritedImage(ctx context.Context, packer weights.Packer) (string, error) {
	inherited := j.rev.Inherited[j.model.Name]
	if inherited.Image == "" || inherited.Form != j.form(packer) {
		return "", nil
	}
	ref, err := image.Copy(ctx, packer.Client, packer.Namespace, inherited.Image, packer.Repository)
	if err == nil {
		j.out.Note("already in the registry as " + ref)
		j.out.Progress(inherited.From.Bytes, inherited.From.Bytes)
	} else if fault.Of(err).Kind == fault.KindPermanent {
		j.out.Note(fmt.Sprintf("making its image again, since %v", err))
		return "", nil
	}
	return ref, err
}

// withImage completes an outcome, with the operator's base under an image that stands alone.
func (j *job) withImage(ctx context.Context, packer weights.Packer, result outcome, ref string) (outcome, error) {
	m := &result.model
	m.Name, m.Image, m.Form = j.model.Name, ref, j.form(packer)
	if name := j.Config.Build.WeightsBase; name != "" && j.model.Delivery == spec.DeliveryImage {
		base, err := packer.Client.Pin(ctx, packer.Namespace, name, packer.Form.Platform)
		if err != nil {
			return outcome{}, fmt.Errorf("the operator's build.weightsBase: %w", err)
		}
		joined, err := image.Bake(ctx, packer.Client, image.Baking{
			Namespace: packer.Namespace, Repository: packer.Repository, Code: revision.Image{Ref: base}, Models: []revision.Model{*m},
		})
		if err != nil {
			return outcome{}, err
		}
		m.Image = joined.Ref
	}
	j.out.Progress(m.From.Bytes, m.From.Bytes)
	j.out.Note(fmt.Sprintf("%s, verified by %s, in the image %s", inputs.Describe(m.Files, m.Bytes), m.Verified, m.Image))
	return result, nil
}

package seeder

import (
	"context"
	"strings"

	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/internal/upload"
	"github.com/slipway-ml/slipway/pkg/events"
)

// forInit readies a model that each pod will fetch and check for itself. It
// makes sure that the origin still has the pinned files, before any pod is touched.
func (j job) forInit(ctx context.Context) (outcome, error) {
	if inherited, ok := j.rev.Inherited[j.model.Name]; ok {
		listing, err := j.inputs.Registry.Artifacts(j.rev.Ref.Namespace).Listing(ctx, inherited.From.Listing)
		if err != nil {
			return outcome{}, err
		}
		return outcome{model: inherited}, j.probe(ctx, transfer.Request{URI: inherited.From.URI, Listing: listing})
	}
	req, err := j.pinned(ctx)
	if err != nil {
		return outcome{}, err
	}
	if strings.HasPrefix(strings.ToLower(req.URI), "file://") {
		return j.copyToRegistry(ctx, req)
	}
	if err := transfer.Check(req); err != nil {
		return outcome{}, err
	}
	from := inputs.Pin(req.URI, req.Listing)
	model := revision.Model{Name: j.model.Name, From: from, Files: from.Count, Bytes: from.Bytes, Verified: events.VerifiedAtStart}
	if !req.Unpack {
		model.Digest, _ = req.Listing.ModelDigest()
	}
	return outcome{model: model}, j.probe(ctx, req)
}

func (j job) probe(ctx context.Context, req transfer.Request) error {
	if err := transfer.Probe(ctx, j.engine.Source, req); err != nil {
		return err
	}
	j.engine.Log("the origin has the pinned files; each pod fetches and checks them as it starts")
	j.engine.Progress(req.Listing.Bytes(), req.Listing.Bytes())
	return nil
}

// copyToRegistry uploads files that only this process can see.
func (j job) copyToRegistry(ctx context.Context, req transfer.Request) (outcome, error) {
	namespace := j.rev.Ref.Namespace
	st, err := store.Open(j.Config.StoreDir(namespace))
	if err != nil {
		return outcome{}, err
	}
	result, err := j.fill(ctx, st, req)
	if err != nil {
		return outcome{}, err
	}
	tree, _ := st.Tree(result.model.Digest)
	bundle, err := upload.ScanModel(tree, nil, nil, j.Config.Limits)
	if err != nil {
		return outcome{}, err
	}
	uri, err := bundle.Send(ctx, j.inputs.Registry.Artifacts(namespace), j.engine.Progress)
	if err != nil {
		return outcome{}, err
	}
	j.engine.Log("copied to the registry, where pods can read it")
	result.model.From, result.model.Copied, result.model.Verified = inputs.Pin(uri, bundle.Listing), true, events.VerifiedAtStart
	return result, nil
}

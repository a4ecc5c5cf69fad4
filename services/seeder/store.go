package seeder

import (
	"context"
	"fmt"

	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/internal/transfer"
)

// toStore puts the model in the namespace's store, from which the local target serves every delivery.
func (j job) toStore(ctx context.Context) (outcome, error) {
	st, err := store.Open(j.Config.StoreDir(j.rev.Ref.Namespace))
	if err != nil {
		return outcome{}, err
	}
	inherited, ok := j.rev.Inherited[j.model.Name]
	if _, stored := st.Tree(inherited.Digest); ok && stored {
		j.engine.Log("already in the store as " + inherited.Digest)
		j.engine.Progress(inherited.From.Bytes, inherited.From.Bytes)
		return outcome{model: inherited}, nil
	}
	req, err := j.pinned(ctx)
	if err != nil {
		return outcome{}, err
	}
	if ok {
		// The same pin must give the same bytes, even from an origin that keeps no versions.
		req.Digest = inherited.Digest
	}
	return j.fill(ctx, st, req)
}

func (j job) fill(ctx context.Context, st *store.Store, req transfer.Request) (outcome, error) {
	result, err := j.engine.Seed(ctx, st, req)
	if err != nil {
		return outcome{}, err
	}
	j.engine.Log(fmt.Sprintf("%s, verified by %s, stored as %s", inputs.Describe(result.Files, result.Bytes), result.Verified, result.Digest))
	return outcome{moved: result.Fetched > 0, model: revision.Model{
		Name: j.model.Name, From: inputs.Pin(req.URI, req.Listing),
		Digest: result.Digest, Files: result.Files, Bytes: result.Bytes, Verified: result.Verified,
	}}, nil
}

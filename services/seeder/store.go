package seeder

import (
	"context"

	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/internal/store"
)

// toStore puts the model in the namespace's store, from which the local target serves every delivery.
func (j *job) toStore(ctx context.Context) (outcome, error) {
	st, err := store.Open(j.Config.StoreDir(j.rev.Ref.Namespace))
	if err != nil {
		return outcome{}, err
	}
	// Until its digest is in the record, only the hold keeps gc from the tree.
	release, err := st.Hold(ctx)
	if err != nil {
		return outcome{}, err
	}
	j.work.Defer(release)
	inherited, ok := j.rev.Inherited[j.model.Name]
	if _, stored := st.Tree(inherited.Digest); ok && stored {
		return j.atHand(inherited), nil
	}
	req, err := j.request(ctx, inherited)
	if err != nil {
		return outcome{}, err
	}
	engine, err := j.engine(ctx, req.URI)
	if err != nil {
		return outcome{}, err
	}
	result, err := engine.Seed(ctx, st, req)
	if err != nil {
		return outcome{}, err
	}
	result.Verified = firstCheck(inherited, result.Verified)
	return j.stored(inputs.Pin(req.URI, req.Listing), result), nil
}

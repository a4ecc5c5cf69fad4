package transfer

import (
	"time"

	"github.com/slipway-ml/slipway/internal/store"
)

const (
	batchFiles = 256
	// batchDelay bounds how long another transfer waits for a file that is already here.
	batchDelay = 250 * time.Millisecond
)

// arrival is a checked file, still under its claim.
type arrival struct {
	claim *store.Claim
	store.Sealed
}

// intake adds files to a store in batches, since syncing each would cost more
// than fetching it. It releases every claim, and returns once arrivals is closed.
func intake(st *store.Store, arrivals <-chan arrival, fail func(error)) {
	for first := range arrivals {
		batch := fillBatch([]arrival{first}, arrivals)
		files := make([]store.Sealed, len(batch))
		for i, a := range batch {
			files[i] = a.Sealed
		}
		err := st.AddAll(files)
		if err != nil {
			fail(err)
		}
		for _, a := range batch {
			if err == nil {
				discardPartial(a.Path)
			}
			a.claim.Release()
		}
	}
}

func fillBatch(batch []arrival, arrivals <-chan arrival) []arrival {
	for late := time.After(batchDelay); len(batch) < batchFiles; {
		select {
		case a, open := <-arrivals:
			if !open {
				return batch
			}
			batch = append(batch, a)
		case <-late:
			return batch
		}
	}
	return batch
}

package stage

import (
	"context"
	"fmt"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/testkit"
)

func TestWhatHoldsUpARunShowsInItsStatusUntilItHasPassed(t *testing.T) {
	b := newBench(t)
	running := make(chan *Work)
	b.process(func(ctx context.Context, w *Work) (string, error) {
		running <- w
		<-ctx.Done()
		return "", ctx.Err()
	})
	b.enqueue(iris)
	shows := func(reason fault.Reason, message string) {
		t.Helper()
		testkit.Eventually(t, "the status", func() error {
			return b.Store.View(t.Context(), func(tx *state.Tx) error {
				if got := tx.Task(taskOf(iris)).Status; got.State != api.StateRunning || got.Reason != reason || got.Message != message {
					return fmt.Errorf("it is %+v", got)
				}
				return nil
			})
		})
	}
	w := <-running
	one, other := w.Stalled(), w.Stalled()
	other(fault.Transient(fault.QuotaExceeded, "no room"))
	one(nil)
	shows(fault.QuotaExceeded, "no room")
	other(nil)
	shows("", "")
}

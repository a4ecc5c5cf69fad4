package stage

import (
	"fmt"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/state"
)

func TestAFloodStandsBackForOthersHalfOfTheTimeAtMost(t *testing.T) {
	const workers, step = 4, 10 * time.Millisecond
	f, now := flood{open: map[string]map[string]bool{}}, time.Unix(0, 0)
	visit := func() {
		f.note(state.TaskNews{Key: "task", Namespace: "quiet"}, workers, now)
		f.note(state.TaskNews{Key: "task", Namespace: "quiet", Gone: true}, workers, now)
	}
	visit()
	for i := range 500 {
		f.note(state.TaskNews{Key: fmt.Sprint(i), Namespace: "flood"}, workers, now)
	}
	if now.Before(f.lullEnds) {
		t.Error("there is a lull that helps nobody")
	}
	var lulled time.Duration
	for end := now.Add(time.Minute); now.Before(end); now = now.Add(step) {
		if visit(); now.Before(f.lullEnds) {
			lulled += step
		}
	}
	if lulled < 25*time.Second || lulled > 30*time.Second+longestLull {
		t.Errorf("under a steady stream of other requests it stood back for %s of a minute", lulled)
	}
}

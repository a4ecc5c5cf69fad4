package promises

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/pkg/events"
)

// Summary says how much a history holds, since a run in which little happened proves little.
func Summary(h *History) string {
	x, err := read(h)
	if err != nil {
		return err.Error()
	}
	outcomes, kinds := map[events.Name]int{}, map[string]bool{}
	for _, r := range x.requests {
		outcomes[cmp.Or(r.outcome(), "open")]++
	}
	var ends []string
	for _, name := range slices.Sorted(maps.Keys(outcomes)) {
		ends = append(ends, fmt.Sprintf("%d %s", outcomes[name], name))
	}
	for _, f := range h.Faults {
		kinds[f.Kind] = true
	}
	revisions, cutShort, answers := 0, 0, 0
	for _, s := range x.services {
		revisions += len(s.revisions)
	}
	for _, a := range x.attempts {
		if !a.released {
			cutShort++
		}
	}
	for _, a := range h.Answers {
		if a.Self != (Self{}) {
			answers++
		}
	}
	return fmt.Sprintf("%d distinct requests (%s) met %d faults of %d kinds. "+
		"%d revisions; %d attempts, %d cut short; %d commits; %d events; %d servers; %d answers; %d downloads; %d pushed blobs",
		len(h.Requests), strings.Join(ends, ", "), len(h.Faults), len(kinds),
		revisions, len(x.attempts), cutShort, len(h.Commits), len(h.Events), len(h.Replicas), answers, len(h.Downloads), len(h.Uploads))
}

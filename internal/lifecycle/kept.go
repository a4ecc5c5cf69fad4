package lifecycle

import (
	"slices"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
)

// rollbackDepth is how many Ready revisions of a service must roll back with every origin offline.
const rollbackDepth = 3

// IsCurrent reports whether a revision runs, is about to, or is the one that status shows.
func IsCurrent(svc *state.Service, rev *revision.Revision) bool {
	return slices.Contains([]int{svc.Newest, svc.Planned, svc.Goal, svc.Serving}, rev.Number)
}

// Kept picks from a service's revisions, oldest first, those that must stay with all that they
// need: the current ones and the last to be Ready. One that it leaves out is never picked again.
func Kept(svc *state.Service, history []*revision.Revision) (kept []*revision.Revision) {
	ready := 0
	for _, rev := range slices.Backward(history) {
		wasReady := !rev.ReadyAt.IsZero()
		if wasReady {
			ready++
		}
		if wasReady && ready <= rollbackDepth || IsCurrent(svc, rev) {
			kept = append(kept, rev)
		}
	}
	return kept
}

// NoRevision is the error for a number that the record has no revision of.
func NoRevision(svc *state.Service, number int) error {
	if number > 0 && number < svc.Newest {
		return fault.Permanent(fault.NotFound,
			"revision %d of %s has expired (retention.revisions), or went with a deletion or a restore; `slipway history %[2]s` lists those that are kept", number, svc.Ref.Name)
	}
	return fault.Permanent(fault.NotFound, "%s has no revision %d; `slipway history %[1]s` lists those that it has", svc.Ref.Name, number)
}

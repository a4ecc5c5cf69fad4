package revision

import (
	"fmt"
	"strconv"
	"time"
)

// Running is what scale, stop, start and restart have asked of a service. They make no revision.
type Running struct {
	Scale *Scale `json:"scale,omitempty"`
	// Stopped means no replicas until it is started, and then as many as it had.
	Stopped     bool      `json:"stopped,omitempty"`
	RestartedAt time.Time `json:"restartedAt,omitzero"`
}

// Scale is a number of replicas that stands in for a document's, for as long as that stays the same.
type Scale struct {
	Replicas  int32 `json:"replicas"`
	InPlaceOf int32 `json:"inPlaceOf"`
	// Step tells two requests for the same number apart.
	Step int `json:"step"`
}

// Replicas is how many a revision should have while the service is not stopped. The mark changes
// whenever that is asked anew: until it does, a target leaves the scaling of others as it is.
func (r Running) Replicas(rev *Revision) (replicas int32, mark string) {
	replicas = *rev.Spec().Replicas
	if s := r.Scale; s != nil && s.InPlaceOf == replicas {
		return s.Replicas, fmt.Sprintf("%d, scaled to %d at step %d", replicas, s.Replicas, s.Step)
	}
	return replicas, strconv.Itoa(int(replicas))
}

package state

import (
	"slices"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
)

// Endings is what a transaction brings to an end, if it commits.
type Endings struct {
	Requests []EndedRequest
	Stages   []EndedStage
}

// EndedRequest has its outcome.
type EndedRequest struct {
	*Request
	// RolloutSince is when it began to wait for the target, and zero if it never came so far.
	RolloutSince time.Time
}

// EndedStage is a revision's stage that has succeeded or failed.
type EndedStage struct {
	api.Stage
	Name events.Stage
	// Held means that a canary waited in it to be promoted.
	Held bool
}

// Endings compares what the transaction has written with what it read, and asks etcd nothing.
func (tx *Tx) Endings() (e Endings) {
	for key, w := range tx.writes {
		switch {
		case w.value == nil:
		case strings.HasPrefix(key, "requests/"):
			if req, was := decode[Request](key, w.value), asRead[Request](tx, key); req.Outcome != nil && was.Outcome == nil {
				e.Requests = append(e.Requests, EndedRequest{Request: req, RolloutSince: tx.rolloutSince(req)})
			}
		case strings.HasPrefix(key, "revisions/"):
			rev := decode[revision.Revision](key, w.value)
			for name, stage := range rev.Stages {
				if stage.FinishedAt.Equal(tx.Now) {
					svc := asRead[Service](tx, serviceKey(rev.Ref))
					held := name == events.StageDeploy && svc.Goal == rev.Number && svc.Canary != nil && svc.Canary.Live
					e.Stages = append(e.Stages, EndedStage{Stage: stage, Name: name, Held: held})
				}
			}
		}
	}
	return e
}

func (tx *Tx) rolloutSince(req *Request) time.Time {
	svc := asRead[Service](tx, serviceKey(req.Ref))
	i := slices.IndexFunc(svc.Waiters, func(w Waiter) bool { return w.Cause.Key == req.Cause.Key })
	if i < 0 || svc.Life != Deleting && svc.Goal != req.Revision {
		return time.Time{}
	}
	deploy := asRead[revision.Revision](tx, revisionKey(req.Ref, svc.Goal)).Stages[events.StageDeploy]
	return slices.MaxFunc([]time.Time{svc.Waiters[i].Since, deploy.StartedAt}, time.Time.Compare)
}

// asRead is a record without the transaction's writes: the zero value, if it was absent or not read.
func asRead[T any](tx *Tx, key string) *T {
	if record := decode[T](key, tx.cache[key].value); record != nil {
		return record
	}
	return new(T)
}

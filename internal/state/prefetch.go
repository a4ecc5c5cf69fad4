package state

import (
	"context"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway-ml/slipway/pkg/events"
)

// Prefetch reads what describing many services takes in a few round trips, in place of several for each.
// Like the others here, it changes no answer, and adds nothing to what a commit depends on.
func (tx *Tx) Prefetch(refs []events.Ref) {
	for _, prefix := range []string{servicesPrefix, tasksPrefix, seatsPrefix} {
		tx.keys(prefix)
	}
	var newest []string
	for _, ref := range refs {
		newest = append(newest, revisionKey(ref, tx.Service(ref).Newest))
	}
	tx.gather(newest...)
}

// PrefetchTask reads a task and its claim at once.
func (tx *Tx) PrefetchTask(id TaskID) { tx.gather(id.key(), id.claimKey()) }

// PrefetchWork reads at once what ending a task takes.
func (tx *Tx) PrefetchWork(id TaskID) {
	subject := revisionKey(id.Ref, id.Revision)
	if id.Request != "" {
		subject = requestKey(id.Ref.Namespace, id.Request)
	}
	tx.gather(id.key(), id.claimKey(), serviceKey(id.Ref), subject)
}

// PrefetchOwned reads at once what a service's owner looks at. goal is the number of its revision, as far as that is known.
func (tx *Tx) PrefetchOwned(ref events.Ref, goal int) {
	tx.gather(serviceKey(ref), ownerKey(ref), applicantsOf(ref), revisionKey(ref, goal))
}

// PrefetchProgress reads at once what the status of a request takes, given the request as it was last seen.
func (tx *Tx) PrefetchProgress(req *Request) {
	keys := []string{requestKey(req.Ref.Namespace, req.Cause.Key), serviceKey(req.Ref)}
	if req.Revision == 0 {
		keys = append(keys, TaskID{Stage: events.StagePlan, Ref: req.Ref, Request: req.Cause.Key}.key())
	} else {
		keys = append(keys, revisionKey(req.Ref, req.Revision))
		for _, stage := range events.Stages()[1:] {
			keys = append(keys, TaskID{Stage: stage, Ref: req.Ref, Revision: req.Revision}.key())
		}
	}
	tx.gather(keys...)
}

// gather reads keys, and all under those that end in "/", into the cache.
func (tx *Tx) gather(keys ...string) {
	keys = slices.DeleteFunc(keys, func(key string) bool {
		_, cached := tx.cache[key]
		return cached || tx.covered(key)
	})
	for batch := range slices.Chunk(keys, batchKeys) {
		var gets []clientv3.Op
		for _, key := range batch {
			options := []clientv3.OpOption{clientv3.WithRev(tx.snapshot)}
			if strings.HasSuffix(key, "/") {
				options, tx.scanned = append(options, clientv3.WithPrefix()), append(tx.scanned, key)
			} else {
				tx.cache[key] = entry{}
			}
			gets = append(gets, clientv3.OpGet(tx.store.prefix+key, options...))
		}
		ctx, cancel := context.WithTimeout(tx.ctx, callTimeout)
		response, err := tx.store.client.Txn(ctx).Then(gets...).Commit()
		cancel()
		if err != nil {
			panic(abort{unavailable(err)})
		}
		if tx.snapshot == 0 {
			tx.snapshot = response.Header.Revision
		}
		for _, got := range response.Responses {
			tx.remember(got.GetResponseRange().Kvs)
		}
	}
}

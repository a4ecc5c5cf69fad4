package state

import (
	"context"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway-ml/slipway/pkg/events"
)

// WatchTask signals when the task may have changed, until ctx ends.
func (s *Store) WatchTask(ctx context.Context, id TaskID) <-chan struct{} {
	return s.changes(ctx, id.key())
}

// WatchOutcome signals when the request may have ended, until ctx ends.
func (s *Store) WatchOutcome(ctx context.Context, req *Request) <-chan struct{} {
	return s.changes(ctx, requestKey(req.Ref.Namespace, req.Cause.Key))
}

// WatchProgress signals when anything in the request's status may have changed, until ctx ends.
func (s *Store) WatchProgress(ctx context.Context, req *Request) <-chan struct{} {
	keys := []string{requestKey(req.Ref.Namespace, req.Cause.Key), serviceKey(req.Ref), revisionsPrefix(req.Ref)}
	for _, stage := range events.Stages() {
		keys = append(keys, tasksOf(stage, req.Ref))
	}
	return s.changes(ctx, keys...)
}

// WatchServices calls changed when a service's record or ledger changes or its
// owner goes, and missed whenever changes may have gone unseen, as they have at first.
func (s *Store) WatchServices(ctx context.Context, changed func(events.Ref), missed func()) {
	notify := func(prefix string) func(string) {
		return func(key string) {
			if ref, err := events.ParseRef(strings.TrimPrefix(key, prefix)); err == nil {
				changed(ref)
			}
		}
	}
	go s.watch(ctx, servicesPrefix, notify(servicesPrefix), missed)
	go s.watch(ctx, ledgersPrefix, notify(ledgersPrefix), missed)
	go s.watch(ctx, ownersPrefix, notify(ownersPrefix), missed, clientv3.WithFilterPut())
}

// changes also signals once each watch is in place, so a caller that reads
// after every signal misses nothing.
func (s *Store) changes(ctx context.Context, keys ...string) <-chan struct{} {
	signals := make(chan struct{}, 1)
	signal := func() {
		select {
		case signals <- struct{}{}:
		default:
		}
	}
	for _, key := range keys {
		go s.watch(ctx, key, func(string) { signal() }, signal)
	}
	return signals
}

// watch follows a key, or all under one that ends in "/", through every break.
func (s *Store) watch(ctx context.Context, key string, changed func(key string), started func(), options ...clientv3.OpOption) {
	options = append(options, clientv3.WithCreatedNotify())
	if strings.HasSuffix(key, "/") {
		options = append(options, clientv3.WithPrefix())
	}
	for {
		// Without a leader the member may be cut off, and its watch silent for good.
		for response := range s.client.Watch(clientv3.WithRequireLeader(ctx), s.prefix+key, options...) {
			if response.Created {
				started()
			}
			for _, e := range response.Events {
				changed(strings.TrimPrefix(string(e.Kv.Key), s.prefix))
			}
		}
		if !s.pause(ctx) {
			return
		}
	}
}

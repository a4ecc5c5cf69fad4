package state

import (
	"context"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway-ml/slipway/pkg/events"
)

// FollowTasks tells of each of a stage's tasks and then of every change, in order, until ctx ends. A task that
// is gone or cannot be read is nil; key is the same for every word of one task. After reset it starts anew.
func (s *Store) FollowTasks(ctx context.Context, stage events.Stage, reset func(), changed func(key string, task *Task)) {
	prefix := tasksPrefix + string(stage) + "/"
	tell := func(kv *mvccpb.KeyValue) {
		var task *Task
		_ = s.View(ctx, func(*Tx) error { // whoever is sent to do it reports what is wrong
			task = decode[Task](string(kv.Key), kv.Value)
			return nil
		})
		changed(string(kv.Key), task)
	}
	for {
		if listed, err := s.get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend)); err == nil {
			reset()
			for _, kv := range listed.Kvs {
				tell(kv)
			}
			for response := range s.client.Watch(clientv3.WithRequireLeader(ctx), s.prefix+prefix, clientv3.WithPrefix(), clientv3.WithRev(listed.Header.Revision+1)) {
				for _, e := range response.Events {
					tell(e.Kv)
				}
			}
		}
		if !s.pause(ctx) {
			return
		}
	}
}

// pause comes after a broken watch, and reports whether to start it again.
func (s *Store) pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-s.client.Ctx().Done():
		return false
	case <-time.After(500 * time.Millisecond):
		return true
	}
}

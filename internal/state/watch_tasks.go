package state

import (
	"context"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway-ml/slipway/pkg/events"
)

// TaskNews is the latest word of one task.
type TaskNews struct {
	// Key is the same for every word of the task.
	Key, Namespace string
	Gone           bool
	// Task is set if it is of the stage that is followed, and can be read.
	Task *Task
}

// FollowTasks tells of each task and then of every change, in order, until ctx ends. After reset it starts anew.
func (s *Store) FollowTasks(ctx context.Context, stage events.Stage, reset func(), changed func(TaskNews)) {
	const prefix = tasksPrefix
	tell := func(kv *mvccpb.KeyValue) {
		news := TaskNews{Key: strings.TrimPrefix(string(kv.Key), s.prefix+prefix), Gone: len(kv.Value) == 0}
		of, rest, _ := strings.Cut(news.Key, "/")
		news.Namespace, _, _ = strings.Cut(rest, "/")
		if of == string(stage) && !news.Gone {
			_ = s.View(ctx, func(*Tx) error { // whoever is sent to do it reports what is wrong
				news.Task = decode[Task](news.Key, kv.Value)
				return nil
			})
		}
		changed(news)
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

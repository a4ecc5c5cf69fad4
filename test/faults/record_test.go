//go:build e2e && linux

package faults

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/faults/promises"
)

const prefix = "/slipway/"

// record follows etcd from its first transaction, through every member at once, since any may be down.
type record struct {
	site    *site
	clients []*clientv3.Client

	mu       sync.Mutex
	revision int64
	// ended holds, by id, whether each recorded request has its outcome.
	ended    map[string]bool
	services map[events.Ref]state.Service
	// urls outlasts a deletion, after which nothing should answer there.
	urls map[events.Ref]string
	// work holds the keys of the tasks and of the outbox.
	work map[string]bool
	// claimed hands the pid of a worker that has just claimed a task to whoever waits for one.
	claimed map[events.Stage]chan int
}

func (s *site) followRecord() *record {
	r := &record{
		site: s, ended: map[string]bool{}, services: map[events.Ref]state.Service{}, urls: map[events.Ref]string{},
		work: map[string]bool{}, claimed: map[events.Stage]chan int{},
	}
	for _, name := range events.Stages() {
		r.claimed[name] = make(chan int)
	}
	soon := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1, MaxDelay: 200 * time.Millisecond}, MinConnectTimeout: time.Second}
	for _, m := range s.etcd {
		client := must(clientv3.New(clientv3.Config{Endpoints: []string{m.client}, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{grpc.WithConnectParams(soon)}}))
		s.t.Cleanup(func() { _ = client.Close() })
		r.clients = append(r.clients, client)
		go r.follow(s.t.Context(), client)
	}
	return r
}

func (r *record) follow(ctx context.Context, client *clientv3.Client) {
	for next := int64(1); stage.Sleep(ctx, 100*time.Millisecond); {
		for response := range client.Watch(ctx, prefix, clientv3.WithPrefix(), clientv3.WithRev(next)) {
			var commits []promises.Commit
			for _, e := range response.Events {
				if e.Kv.ModRevision >= next {
					next, commits = e.Kv.ModRevision+1, append(commits, promises.Commit{Revision: e.Kv.ModRevision, Seen: time.Now(), Writes: map[string]json.RawMessage{}})
				}
				commits[len(commits)-1].Writes[strings.TrimPrefix(string(e.Kv.Key), prefix)] = e.Kv.Value
			}
			for _, c := range commits {
				r.note(c)
			}
		}
	}
}

func (r *record) note(c promises.Commit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.Revision <= r.revision {
		return
	}
	r.revision = c.Revision
	r.site.journal.write(func(h *promises.History) { h.Commits = append(h.Commits, c) })
	for key, value := range c.Writes {
		switch path := strings.Split(key, "/"); {
		case len(value) == 0:
			delete(r.work, key)
		case path[0] == "tasks", path[0] == "outbox":
			r.work[key] = true
		case path[0] == "requests":
			request := stored[state.Request](value)
			r.ended[request.Cause.ID] = request.Outcome != nil
		case path[0] == "services":
			r.noteService(stored[state.Service](value))
		case path[0] == "claims":
			select {
			case r.claimed[events.Stage(path[1])] <- stored[struct{ PID int }](value).PID:
			default:
			}
		}
	}
}

func (r *record) noteService(svc state.Service) {
	if svc.URL != "" {
		r.urls[svc.Ref] = svc.URL
	}
	if svc.Serving != r.services[svc.Ref].Serving {
		go r.site.ask(svc.Ref) // a Ready that came early shows best at once
	}
	r.services[svc.Ref] = svc
}

func stored[T any](value []byte) T {
	var envelope struct{ Record T }
	must(0, json.Unmarshal(value, &envelope))
	return envelope.Record
}

func (r *record) url(ref events.Ref) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.urls[ref]
}

func (r *record) service(ref events.Ref) state.Service {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.services[ref]
}

// unended counts the requests that have no outcome yet.
func (r *record) unended(ids []string) (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range ids {
		if !r.ended[id] {
			count++
		}
	}
	return count
}

// busy reports whether the record holds any work.
func (r *record) busy() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, svc := range r.services {
		if svc.RollingOut() || svc.Life == state.Deleting || len(svc.Waiters) > 0 {
			return true
		}
	}
	return len(r.work) > 0
}

// etcdLeader is nil if no member says that it leads.
func (r *record) etcdLeader() *member {
	for i, m := range r.site.etcd {
		ctx, cancel := context.WithTimeout(r.site.t.Context(), time.Second)
		status, err := r.clients[i].Status(ctx, m.client)
		cancel()
		if err == nil && status.Leader == status.Header.MemberId {
			return m
		}
	}
	return nil
}

package state

import (
	"context"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway-ml/slipway/pkg/events"
)

// HoldsDuty reports whether this process has the claim on a duty. It claims nothing.
func (s *Store) HoldsDuty(ctx context.Context, duty string) (bool, error) {
	response, err := s.get(ctx, claimsPrefix+"duties/"+duty)
	if err != nil || len(response.Kvs) == 0 {
		return false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.session != nil && response.Kvs[0].Lease == int64(s.session.Lease()), nil
}

// OutboxSize counts the messages not known to be published.
func (s *Store) OutboxSize(ctx context.Context) (int64, error) {
	response, err := s.get(ctx, outboxPrefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		return 0, err
	}
	return response.Count, nil
}

// DatabaseSize is in bytes, as the member that answers has it. An etcd before 3.6 gives 0 as its quota.
func (s *Store) DatabaseSize(ctx context.Context) (size, quota int64, err error) {
	// The client's own Status would make a new connection each time.
	status, err := etcdserverpb.NewMaintenanceClient(s.client.ActiveConnection()).Status(ctx, &etcdserverpb.StatusRequest{})
	if err != nil {
		return 0, 0, unavailable(err)
	}
	return status.DbSize, status.DbSizeQuota, nil
}

// ServiceVersions gives a number for each service and tombstone, which changes whenever its record does.
func (s *Store) ServiceVersions(ctx context.Context) (map[events.Ref]int64, error) {
	response, err := s.get(ctx, servicesPrefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return nil, err
	}
	versions := make(map[events.Ref]int64, len(response.Kvs))
	for _, kv := range response.Kvs {
		if ref, err := events.ParseRef(strings.TrimPrefix(string(kv.Key), s.prefix+servicesPrefix)); err == nil {
			versions[ref] = kv.ModRevision
		}
	}
	return versions, nil
}

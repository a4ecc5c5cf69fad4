package state

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// RoundTrip writes a key under a lease, reads it back, and sees it go with the lease.
func (s *Store) RoundTrip(ctx context.Context) error {
	key, value := s.prefix+"check/"+rand.Text(), rand.Text()
	lease, err := s.client.Grant(ctx, int64(time.Minute.Seconds()))
	if err != nil {
		return fmt.Errorf("grant a lease: %w", err)
	}
	if _, err := s.client.Put(ctx, key, value, clientv3.WithLease(lease.ID)); err != nil {
		return fmt.Errorf("write under %s: %w", s.prefix, err)
	}
	written, err := s.client.Get(ctx, key)
	if err != nil {
		return fmt.Errorf("read under %s: %w", s.prefix, err)
	}
	if _, err := s.client.Revoke(ctx, lease.ID); err != nil {
		return fmt.Errorf("revoke a lease: %w", err)
	}
	left, err := s.client.Get(ctx, key)
	if err == nil && (written.Count != 1 || string(written.Kvs[0].Value) != value || left.Count != 0) {
		return errors.New("keep a key for just as long as its lease")
	}
	return err
}

// Member is what one endpoint says of itself.
type Member struct {
	// Bytes is the size of its database. Quota is 0 before etcd 3.6.
	Bytes, Quota int64
	// Problems holds the cluster's alarms, and the want of a leader.
	Problems []string
}

// Member asks one of the endpoints.
func (s *Store) Member(ctx context.Context, endpoint string) (Member, error) {
	status, err := s.client.Status(ctx, endpoint)
	if err != nil {
		return Member{}, err
	}
	return Member{Bytes: status.DbSize, Quota: status.DbSizeQuota, Problems: status.Errors}, nil
}

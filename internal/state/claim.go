package state

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/slipway-ml/slipway/pkg/events"
)

const (
	claimsPrefix = "claims/"
	ownersPrefix = claimsPrefix + "owners/"
)

func ownerKey(ref events.Ref) string { return ownersPrefix + ref.String() }

var (
	// ErrClaimed means that another worker holds the claim.
	ErrClaimed = errors.New("another worker holds the claim")
	// ErrFenced means that the claim has been lost, so its holder may write nothing.
	ErrFenced = errors.New("the claim was lost")
)

// Claim is the right to do one piece of work, held under this process's lease.
// A paused process can outlive its lease, so holding a Claim proves nothing:
// each write must pass [Tx.Fence].
type Claim struct {
	store   *Store
	key     string
	holder  holder
	session *concurrency.Session
}

type holder struct {
	Token string `json:"token"`
	Host  string `json:"host"`
	PID   int    `json:"pid"`
}

// ClaimTask claims a task, in one transaction with whatever with writes.
func (s *Store) ClaimTask(ctx context.Context, id TaskID, with func(*Tx) error) (*Claim, error) {
	return s.claim(ctx, id.claimKey(), with, id.key())
}

// ClaimService makes this process the one that watches over a service.
func (s *Store) ClaimService(ctx context.Context, ref events.Ref) (*Claim, error) {
	return s.claim(ctx, ownerKey(ref), nil)
}

// ClaimDuty makes this process the one that does what only one should.
func (s *Store) ClaimDuty(ctx context.Context, duty string) (*Claim, error) {
	return s.claim(ctx, claimsPrefix+"duties/"+duty, nil)
}

// claim reads the key together with the others that with needs.
func (s *Store) claim(ctx context.Context, key string, with func(*Tx) error, others ...string) (*Claim, error) {
	session, err := s.liveSession(ctx)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	c := &Claim{store: s, key: key, session: session, holder: holder{Token: rand.Text(), Host: host, PID: os.Getpid()}}
	var written bool
	_, err = s.Update(ctx, func(tx *Tx) error {
		written = false
		tx.gather(append([]string{key}, others...)...)
		if tx.value(key) != nil {
			return ErrClaimed
		}
		if with != nil {
			if err := with(tx); err != nil {
				return err
			}
		}
		tx.writes[key] = write{value: encode(&c.holder), lease: session.Lease()}
		written = true
		return nil
	})
	if err != nil {
		if written {
			// The write may have gone through all the same, or may yet.
			go c.Release()
			time.AfterFunc(3*callTimeout, c.Release)
		}
		return nil, err
	}
	return c, nil
}

// liveSession returns the process's lease, and takes a new one if that was lost.
func (s *Store) liveSession(ctx context.Context) (*concurrency.Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil && !closed(s.session.Done()) {
		return s.session, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if s.session != nil {
		// etcd may still honour the old lease, whose claims would then block their own holder.
		if _, err := s.client.Revoke(ctx, s.session.Lease()); err != nil && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return nil, unavailable(err)
		}
	}
	lease, err := s.client.Grant(ctx, int64(s.leaseTTL.Seconds()))
	if err != nil {
		return nil, unavailable(err)
	}
	session, err := concurrency.NewSession(s.client, concurrency.WithLease(lease.ID))
	if err != nil {
		return nil, unavailable(err)
	}
	s.session = session
	return session, nil
}

// Lost is closed once the lease must be presumed gone.
func (c *Claim) Lost() <-chan struct{} { return c.session.Done() }

// OnLost calls f once the lease is lost, unless stop is called first.
func (c *Claim) OnLost(f func()) (stop func() bool) { return context.AfterFunc(c.session.Ctx(), f) }

// IsLost reports whether [Claim.Lost] is closed.
func (c *Claim) IsLost() bool { return closed(c.Lost()) }

// Release gives the claim up. It tries until it succeeds or the lease is lost,
// since a claim left under a live lease would block its work for good.
func (c *Claim) Release() {
	for {
		_, err := c.store.Update(c.session.Ctx(), func(tx *Tx) error {
			if err := tx.Fence(c); err != nil {
				return err
			}
			tx.Release(c)
			return nil
		})
		if err == nil || errors.Is(err, ErrFenced) {
			return
		}
		select {
		case <-c.Lost():
			return
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// Fence makes the transaction depend on the claim still being held.
func (tx *Tx) Fence(c *Claim) error {
	if current := get[holder](tx, c.key); current == nil || current.Token != c.holder.Token {
		return ErrFenced
	}
	return nil
}

// Release gives up a claim that passed [Tx.Fence], as the transaction commits.
func (tx *Tx) Release(c *Claim) { tx.delete(c.key) }

// ReleaseAll drops every claim. Only a caller that knows all their holders to
// be dead may use it, to spare the wait for their leases.
func ReleaseAll(ctx context.Context, client *clientv3.Client, prefix string) error {
	if _, err := client.Delete(ctx, rootOf(prefix)+claimsPrefix, clientv3.WithPrefix()); err != nil {
		return unavailable(err)
	}
	return nil
}

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

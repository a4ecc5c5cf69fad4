package state

import (
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
)

var iris = events.ModelService("default", "iris")

func open(t *testing.T, cfg config.Etcd) *Store {
	t.Helper()
	s, err := Open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func update(t *testing.T, s *Store, fn func(*Tx)) {
	t.Helper()
	if _, err := s.Update(t.Context(), func(tx *Tx) error { fn(tx); return nil }); err != nil {
		t.Error(err)
	}
}

func TestRacingUpdatesLoseNothing(t *testing.T) {
	s := open(t, testkit.Etcd(t))
	var racers sync.WaitGroup
	for range 20 {
		racers.Go(func() {
			update(t, s, func(tx *Tx) {
				svc := tx.Service(iris)
				svc.Newest++
				tx.PutService(svc)
			})
		})
	}
	racers.Wait()
	update(t, s, func(tx *Tx) {
		if n := tx.Service(iris).Newest; n != 20 {
			t.Errorf("twenty increments gave %d", n)
		}
	})
}

func TestATransactionReadsOneSnapshot(t *testing.T) {
	s := open(t, testkit.Etcd(t))
	other := events.ModelService("default", "other")
	update(t, s, func(tx *Tx) {
		tx.Service(iris)
		update(t, s, func(tx *Tx) { tx.PutService(&Service{Ref: other, Newest: 1}) })
		if tx.Service(other).Newest != 0 {
			t.Error("it saw a later write")
		}
	})
}

func TestAFailedTransactionSendsNothing(t *testing.T) {
	s := open(t, testkit.Etcd(t))
	refused := errors.New("refused")
	if _, err := s.Update(t.Context(), func(tx *Tx) error { tx.Send(Message{ID: "1"}); return refused }); !errors.Is(err, refused) {
		t.Fatal(err)
	}
	update(t, s, func(tx *Tx) {
		if left := tx.Outbox(); len(left) != 0 {
			t.Errorf("the outbox holds %v", left)
		}
	})
}

func TestRecordsCarryTheirFormat(t *testing.T) {
	s := open(t, testkit.Etcd(t))
	update(t, s, func(tx *Tx) { tx.PutService(&Service{Ref: iris}) })
	stored, err := s.get(t.Context(), serviceKey(iris))
	if err != nil || !strings.HasPrefix(string(stored.Kvs[0].Value), `{"format":1,`) {
		t.Fatalf("the record is %v (%v)", stored, err)
	}
	for value, want := range map[string]string{`{"format":2,"record":[]}`: "upgrade Slipway", `{"newest":3}`: "damaged", "junk": "damaged"} {
		if _, err := s.client.Put(t.Context(), s.prefix+serviceKey(iris), value); err != nil {
			t.Fatal(err)
		}
		if err := s.View(t.Context(), func(tx *Tx) error { tx.Service(iris); return nil }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("reading %s gave %v, want %q", value, err, want)
		}
	}
}

func TestAClaimPassesOnWhenItsLeaseEnds(t *testing.T) {
	cfg := testkit.Etcd(t)
	cfg.LeaseTTL = 2 * time.Second
	first, second := open(t, cfg), open(t, config.Etcd{Endpoints: cfg.Endpoints, Prefix: cfg.Prefix, LeaseTTL: time.Minute})
	stale, err := first.ClaimService(t.Context(), iris)
	if err != nil {
		t.Fatal(err)
	}
	stale.session.Orphan() // it renews no more, as if its process were paused

	var heir *Claim
	testkit.Eventually(t, "the lease to expire", func() (err error) {
		heir, err = second.ClaimService(t.Context(), iris)
		return err
	})
	if _, err := first.ClaimService(t.Context(), iris); !errors.Is(err, ErrClaimed) {
		t.Errorf("a second claim gave %v", err)
	}
	stale.Release()
	update(t, second, func(tx *Tx) {
		if tx.Fence(heir) != nil || !errors.Is(tx.Fence(stale), ErrFenced) {
			t.Errorf("the heir's fence gives %v and the stale one's %v", tx.Fence(heir), tx.Fence(stale))
		}
	})
}

func TestAClaimLostDuringATransactionStopsIt(t *testing.T) {
	s := open(t, testkit.Etcd(t))
	claim, err := s.ClaimService(t.Context(), iris)
	if err != nil {
		t.Fatal(err)
	}
	_, err = s.Update(t.Context(), func(tx *Tx) error {
		if err := tx.Fence(claim); err != nil {
			return err
		}
		claim.Release()
		tx.PutService(&Service{Ref: iris})
		return nil
	})
	if !errors.Is(err, ErrFenced) {
		t.Errorf("the transaction ended in %v", err)
	}
}

func TestAnUnusedOutsideResultIsKeptForADay(t *testing.T) {
	s := open(t, testkit.Etcd(t))
	update(t, s, func(tx *Tx) {
		for _, c := range []struct {
			age        time.Duration
			used, kept bool
		}{{23 * time.Hour, false, true}, {25 * time.Hour, false, false}, {25 * time.Hour, true, true}} {
			tx.PutExternal(&External{Ref: iris, Stage: events.StageSeed, Key: "k", At: tx.Now.Add(-c.age), Used: c.used})
			if kept := tx.External(iris, events.StageSeed, "k") != nil; kept != c.kept {
				t.Errorf("%+v: kept is %v", c, kept)
			}
		}
	})
}

func TestPlacesCompareByStreamFirst(t *testing.T) {
	old, replaced := time.Unix(100, 0), time.Unix(200, 0)
	ordered := []Place{{}, {old, 1}, {old, 900}, {replaced, 1}}
	for i, a := range ordered {
		for j, b := range ordered {
			if a.Before(b) != (i < j) {
				t.Errorf("%v before %v is %v", a, b, a.Before(b))
			}
		}
	}
}

func TestATransactionThatCanNeverFitIsNotRetried(t *testing.T) {
	s := open(t, testkit.Etcd(t))
	for _, c := range []struct{ count, bytes int }{{1, 1700 << 10}, {1, 3 << 20}, {200, 1}} {
		_, err := s.Update(t.Context(), func(tx *Tx) error {
			for i := range c.count {
				tx.Send(Message{ID: strconv.Itoa(i), Subject: strings.Repeat("x", c.bytes)})
			}
			return nil
		})
		if err == nil || fault.Of(err).Kind != fault.KindPermanent {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

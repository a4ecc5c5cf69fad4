package scope

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
)

// soon is time enough for one renewal or list.
const soon = duration/6 + time.Second

func refuses(t *testing.T, s *Scope, namespace, words string) {
	t.Helper()
	if err := s.Admit(namespace); err == nil || fault.Of(err).Reason != fault.OutOfScope || fault.Of(err).Kind != fault.KindPermanent || !strings.Contains(err.Error(), words) {
		t.Errorf("Admit(%s) = %v, want a refusal with %q", namespace, err, words)
	}
}

func TestANamespaceChangesHandsAndNeverHasTwoAtWork(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		wide := w.start("wide")
		wide.works()
		confined := w.start("a", team)
		w.pass(time.Second)
		wide.waits(`"a" holds the Lease team/slipway-scope`)
		refuses(t, wide.Scope, team, `"a" holds`)
		if err := wide.Within(t.Context(), "other", func(context.Context) error { return nil }); err != nil {
			t.Errorf("in another namespace: %v", err)
		}
		confined.waits("is new")
		w.pass(duration)
		confined.works()
		w.pass(10 * duration)
		confined.works()

		confined.silent.Store(true)
		w.pass(duration * 2 / 3)
		confined.waits("cannot be renewed")
		wide.waits(`"a" holds`)
		w.pass(duration/3 + soon)
		wide.works()
		if wide.Admit(team) != nil || wide.Gained(team).IsZero() {
			t.Errorf("Admit = %v and Gained = %v after the lapse", wide.Admit(team), wide.Gained(team))
		}

		// The holder that comes back must wait, even if the other can no longer see.
		wide.silent.Store(true)
		wide.forbidden.Store("watch")
		w.pass(soon)
		confined.silent.Store(false)
		w.pass(2 * duration)
		confined.works()
		wide.waits("cannot be read")
	})
}

func TestAShortOutageStopsNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		p := w.start("a", team)
		w.pass(duration + soon)
		gained := p.Gained(team)
		p.forbidden.Store("update")
		w.pass(duration / 3)
		p.forbidden.Store("")
		w.pass(duration)
		if p.works(); !p.Gained(team).Equal(gained) {
			t.Error("its work was interrupted")
		}
	})
}

func TestProcessesShareTheLeaseButEachMustRenewIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		old, wide := w.start("a", team), w.start("wide")
		w.pass(duration + soon)
		old.end()
		w.pass(duration / 2)
		upgraded, cutOff := w.start("a", team), w.start("a", team)
		if upgraded.works(); !upgraded.Gained(team).IsZero() {
			t.Error("a restart counts as a gain")
		}
		cutOff.forbidden.Store("update")
		w.pass(3 * duration)
		cutOff.waits("docs/scope.md")
		upgraded.works()
		wide.waits(`"a" holds`)
		cutOff.forbidden.Store("")
		w.pass(soon)
		cutOff.works()
	})
}

func TestASecondConfinedInstallationWaitsItsTurn(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		first, second := w.start("a", team), w.start("b", team)
		w.pass(5 * duration)
		first.works()
		second.waits(`"a" holds`)
		first.silent.Store(true)
		w.pass(duration + 2*soon)
		second.works()
		first.silent.Store(false)
		w.pass(5 * duration)
		first.waits(`"b" holds`)
	})
}

func TestADeletedLeaseFreesItsNamespaceAtOnce(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		confined, wide := w.start("a", team), w.start("wide")
		w.pass(duration + soon)
		w.mu.Lock()
		w.overlap = true // until the holder's next renewal
		w.store(nil)
		w.mu.Unlock()
		w.pass(time.Second)
		wide.works()
		w.pass(soon)
		confined.waits("is new")
		wide.waits(`"a" holds`)
	})
}

func TestADeadLeaseLapsesWhateverItSays(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for name, c := range map[string]struct {
		seconds *int32
		renewed time.Duration
		lasts   time.Duration
		warning string
	}{
		"by a clock that is behind": {new(int32(60)), -year, time.Minute, ""},
		"by a clock that is ahead":  {new(int32(60)), year, time.Minute, ""},
		"with no duration":          {nil, 0, duration, ""},
		"with a huge one":           {new(int32(math.MaxInt32)), 0, config.MaxLeaseDuration, "more than any installation asks"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.store(&lease{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: LeaseName}, Spec: coordinationv1.LeaseSpec{
					HolderIdentity: new("gone"), LeaseDurationSeconds: c.seconds, RenewTime: &metav1.MicroTime{Time: time.Now().Add(c.renewed)},
				}})
				wide := w.start("wide")
				w.pass(c.lasts - time.Second)
				wide.waits(`"gone" holds`)
				w.pass(2 * time.Second)
				if wide.works(); !strings.Contains(w.log.String(), c.warning) {
					t.Errorf("no warning in: %s", &w.log)
				}
			})
		})
	}
}

func TestAClusterWideInstallationThatLacksAPermissionFailsSafe(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		wide := w.start("wide")
		wide.forbidden.Store("list")
		w.pass(duration)
		if wide.waits("docs/scope.md"); wide.Admit(team) != nil {
			t.Errorf("a request is refused: %v", wide.Admit(team))
		}

		wide.forbidden.Store("watch")
		w.pass(soon)
		wide.works()
		confined := w.start("a", team)
		w.pass(soon)
		if wide.waits(`"a" holds`); !strings.Contains(w.log.String(), "cannot watch Leases") {
			t.Errorf("no warning in: %s", &w.log)
		}

		wide.forbidden.Store("delete")
		confined.end()
		w.pass(2 * duration)
		wide.waits("has lapsed and cannot be deleted")
		wide.forbidden.Store("")
		w.pass(soon)
		wide.works()
	})
}

func TestOnTheLocalTargetTheListIsAList(t *testing.T) {
	cfg := config.Default()
	cfg.Target, cfg.Scope.Namespaces = config.TargetLocal, []string{team}
	s, err := Open(t.Context(), cfg, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	refuses(t, s, "other", "scope.namespaces")
	for namespace, want := range map[string]bool{team: true, "other": false} {
		ran := false
		if err := s.Within(t.Context(), namespace, func(context.Context) error { ran = true; return nil }); ran != want || Lost(err) == want {
			t.Errorf("in %s, ran = %t and err = %v", namespace, ran, err)
		}
	}
}

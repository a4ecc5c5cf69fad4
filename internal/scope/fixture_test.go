package scope

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
)

const (
	team     = "team"
	duration = 30 * time.Second
)

// world is the lease of one namespace and those who work there, on a clock that moves only when all wait.
// The tests on a real cluster show that an API server keeps these rules.
type world struct {
	t       *testing.T
	mu      sync.Mutex
	lease   *lease
	version int
	// comings is closed when the lease is made or deleted, which last happened at version came.
	comings chan struct{}
	came    int
	log     strings.Builder
	working map[*process]bool
	// overlap allows two installations to work at once.
	overlap bool
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, &world{t: t, comings: make(chan struct{}), working: map[*process]bool{}})
	})
}

// pass lets time go by on the test's own clock, which takes none.
func (*world) pass(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

// store needs mu, once a process runs.
func (w *world) store(l *lease) {
	w.version++
	if l == nil || w.lease == nil {
		close(w.comings)
		w.comings, w.came = make(chan struct{}), w.version
	}
	if w.lease = l.DeepCopy(); l != nil {
		w.lease.ResourceVersion = strconv.Itoa(w.version)
		w.lease.UID = types.UID(strconv.Itoa(w.came))
	}
}

// process works in the namespace whenever it may.
type process struct {
	*Scope
	w *world
	// silent requests get no answer, and forbidden is a verb that is refused.
	silent    atomic.Bool
	forbidden atomic.Value
	end       func()
}

func (w *world) start(installation string, namespaces ...string) *process {
	p := &process{w: w}
	cfg := config.Default()
	cfg.Scope = config.Scope{Namespaces: namespaces, Installation: installation, LeaseDuration: duration}
	ctx, cancel := context.WithCancel(w.t.Context())
	p.Scope = start(ctx, cfg, p, zerolog.New(w))
	p.end = func() { cancel(); p.Close() }
	w.t.Cleanup(p.end)
	gained := make(chan string, 100)
	p.OnGain(ctx, func(namespace string) { gained <- namespace })
	go func() {
		for Lost(p.Within(ctx, team, p.work)) {
			select {
			case <-gained:
			case <-ctx.Done():
				return
			}
		}
	}()
	synctest.Wait()
	return p
}

func (p *process) work(ctx context.Context) error {
	w := p.w
	w.mu.Lock()
	for other := range w.working {
		if other.installation != p.installation && !w.overlap {
			w.t.Errorf("%s began while %s was at work", p.installation, other.installation)
		}
	}
	w.working[p] = true
	w.mu.Unlock()
	<-ctx.Done()
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.working, p)
	return ctx.Err()
}

func (p *process) works() {
	p.w.t.Helper()
	p.w.mu.Lock()
	defer p.w.mu.Unlock()
	if !p.w.working[p] {
		p.w.t.Fatalf("%s is not at work:\n%s", p.installation, &p.w.log)
	}
}

func (p *process) waits(words string) {
	p.w.t.Helper()
	err := p.Within(p.w.t.Context(), team, func(context.Context) error { return errors.New("it ran") })
	p.w.mu.Lock()
	defer p.w.mu.Unlock()
	if p.w.working[p] || !Lost(err) || !strings.Contains(err.Error(), words) {
		p.w.t.Fatalf("%s is at work: %t, and gives %q; want it to wait with %q", p.installation, p.w.working[p], err, words)
	}
}

func (p *process) request(ctx context.Context, verb string, serve func(*world) error) error {
	if p.silent.Load() {
		<-ctx.Done()
		return ctx.Err()
	}
	if p.forbidden.Load() == verb {
		return apierrors.NewForbidden(cluster.Leases.GroupResource(), LeaseName, errors.New("cannot "+verb))
	}
	p.w.mu.Lock()
	defer p.w.mu.Unlock()
	return serve(p.w)
}

func (w *world) unchanged(l *lease) error {
	if w.lease == nil && l.ResourceVersion == "" || w.lease != nil && w.lease.ResourceVersion == l.ResourceVersion {
		return nil
	}
	return apierrors.NewConflict(cluster.Leases.GroupResource(), LeaseName, errors.New("it has changed"))
}

func (p *process) get(ctx context.Context, _ string) (l *lease, err error) {
	err = p.request(ctx, "get", func(w *world) error { l = w.lease.DeepCopy(); return nil })
	return l, err
}

func (p *process) put(ctx context.Context, l *lease) (stored *lease, err error) {
	err = p.request(ctx, "update", func(w *world) error {
		err := w.unchanged(l)
		if err == nil {
			w.store(l)
			stored = w.lease.DeepCopy()
		}
		return err
	})
	return stored, err
}

func (p *process) delete(ctx context.Context, l *lease) error {
	return p.request(ctx, "delete", func(w *world) error {
		err := w.unchanged(l)
		if err == nil {
			w.store(nil)
		}
		return err
	})
}

func (p *process) list(ctx context.Context) (all []lease, version string, err error) {
	err = p.request(ctx, "list", func(w *world) error {
		if version = strconv.Itoa(w.came); w.lease != nil {
			all = []lease{*w.lease.DeepCopy()}
		}
		return nil
	})
	return all, version, err
}

func (p *process) await(ctx context.Context, version string) error {
	var comings chan struct{}
	err := p.request(ctx, "watch", func(w *world) error {
		if version == strconv.Itoa(w.came) {
			comings = w.comings
		}
		return nil
	})
	if comings != nil {
		select {
		case <-comings:
		case <-ctx.Done():
		}
	}
	return err
}

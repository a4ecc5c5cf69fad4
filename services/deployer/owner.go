package deployer

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/workqueue"

	"github.com/slipway-ml/slipway/internal/fair"
	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

// owner watches over the services that this process has claimed. It is the
// only writer to the target, and is woken by the record and by the target.
type owner struct {
	stage.Env
	target target.Target
	queue  workqueue.TypedRateLimitingInterface[events.Ref]

	mu   sync.Mutex
	held map[events.Ref]*holding
	// sighted holds the services that the target has spoken of since they were last looked at.
	sighted map[events.Ref]bool
	// away holds those that wait for their namespace to be this installation's.
	away map[events.Ref]bool
}

// holding is used only by the one goroutine that the queue has given its service.
type holding struct {
	claim      *state.Claim
	stopOnLost func() bool
	since      time.Time
	// troubledSince is when the goal was first seen not to answer, and troubledStep which goal that was.
	troubledSince time.Time
	troubledStep  int
	// greeted means that a host's models have been woken since it was claimed. loadingSince is their last news while one is being loaded.
	greeted      bool
	loadingSince time.Time
}

func newOwner(env stage.Env, t target.Target) *owner {
	return &owner{
		Env: env, target: t, queue: fair.NewQueue(),
		held: map[events.Ref]*holding{}, sighted: map[events.Ref]bool{}, away: map[events.Ref]bool{},
	}
}

func (o *owner) targetChanged(ref events.Ref) {
	o.sight(ref)
	o.queue.Add(ref)
}

func (o *owner) sight(ref events.Ref) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sighted[ref] = true
}

// run calls started once it has been through every service, so that their URLs are served again.
func (o *owner) run(ctx context.Context, started func()) {
	o.Scope.OnGain(ctx, o.gained)
	var first errgroup.Group
	first.SetLimit(o.Config.Workers)
	for _, ref := range o.services(ctx) {
		first.Go(func() error { o.visit(ctx, ref); return nil })
	}
	_ = first.Wait() // visit queues its own retry
	started()

	o.Store.WatchServices(ctx, o.queue.Add, func() {
		for _, ref := range o.services(ctx) {
			o.queue.Add(ref)
		}
	})
	context.AfterFunc(ctx, o.queue.ShutDown)
	var workers sync.WaitGroup
	for range o.Config.Workers {
		workers.Go(func() {
			for ref, over := o.queue.Get(); !over && ctx.Err() == nil; ref, over = o.queue.Get() {
				o.visit(ctx, ref)
				o.queue.Done(ref)
			}
		})
	}
	workers.Wait()
}

// services lists those that exist, and tries until it can.
func (o *owner) services(ctx context.Context) (refs []events.Ref) {
	for {
		err := o.Store.View(ctx, func(tx *state.Tx) error {
			for _, svc := range tx.Services("") {
				if svc.Life != state.Absent || o.holding(svc.Ref) != nil {
					refs = append(refs, svc.Ref)
				}
			}
			return nil
		})
		if err == nil || !stage.Sleep(ctx, time.Second) {
			return refs
		}
		o.Log.Warn().Err(err).Msg("cannot list the services")
	}
}

func (o *owner) visit(ctx context.Context, ref events.Ref) {
	again, err := o.reconcile(ctx, ref)
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, state.ErrClaimed):
		o.drop(ref) // the watch will tell when its owner goes
	case err != nil:
		log := o.Logger(ref, 0)
		log.Warn().Err(err).Msg("cannot reconcile")
		o.queue.AddRateLimited(ref)
	default:
		o.queue.Forget(ref)
	}
	if again > 0 {
		o.queue.AddAfter(ref, again)
	}
}

func (o *owner) holding(ref events.Ref) *holding {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.held[ref]
}

// hold claims a service. What runs for it here stays up across a lost lease, unless another deployer takes it.
func (o *owner) hold(ctx context.Context, ref events.Ref) error {
	if h := o.holding(ref); h != nil {
		h.stopOnLost()
	}
	claim, err := o.Store.ClaimService(ctx, ref)
	if err != nil {
		return err
	}
	h := &holding{claim: claim, since: time.Now(), stopOnLost: claim.OnLost(func() { o.queue.Add(ref) })}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.held[ref] = h
	return nil
}

func (o *owner) drop(ref events.Ref) {
	h := o.holding(ref)
	if h == nil {
		return
	}
	o.target.Release(ref)
	h.stopOnLost()
	go h.claim.Release()
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.held, ref)
}

// wasSighted reports, once, whether the target has spoken of a service.
func (o *owner) wasSighted(ref events.Ref) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer delete(o.sighted, ref)
	return o.sighted[ref]
}

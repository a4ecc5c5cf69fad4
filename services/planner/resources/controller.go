// Package resources is the planner's door for custom resources. Each generation of one becomes
// a request like any other, and the record of its service is shown in its status.
package resources

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fair"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/intake"
	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

type controller struct {
	stage.Env
	cluster *cluster.Cluster
	door    intake.Door
	claim   *state.Claim
	queue   workqueue.TypedRateLimitingInterface[events.Ref]
	// seen holds by kind, as a subject spells it, the resources of each namespace that is watched.
	seen map[string][]cache.Store
	// replicas has the names that each host's were last seen with.
	replicas sync.Map
}

// Control serves the custom resources whenever this planner is the one to, until ctx ends.
func Control(ctx context.Context, env stage.Env, c *cluster.Cluster) {
	door := intake.Door{Store: env.Store, Bus: env.Bus, Rates: intake.NewRates(env.Config.Limits)}
	// client-go would otherwise log, in a format of its own, what the error handler logs.
	env.Lead(logr.NewContext(ctx, logr.Discard()), "resources", func(ctx context.Context, claim *state.Claim) {
		(&controller{Env: env, cluster: c, door: door, claim: claim, queue: fair.NewQueue(), seen: map[string][]cache.Store{}}).run(ctx)
	})
}

func (c *controller) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, resign := context.WithCancel(ctx)
	defer resign()
	context.AfterFunc(ctx, c.queue.ShutDown)
	// No watch waits for another, so a kind whose definition is missing holds up nothing.
	for _, kind := range spec.Kinds() {
		kind = strings.ToLower(kind)
		for _, namespace := range c.Scope.Watched() {
			informer := c.informer(kind, namespace)
			c.seen[kind] = append(c.seen[kind], informer.GetStore())
			running.Go(func() { informer.RunWithContext(ctx) })
		}
	}
	c.Store.WatchServices(ctx, c.queue.Add, func() { c.addOwned(ctx) })
	c.Scope.OnGain(ctx, func(namespace string) {
		c.addNamespace(namespace)
		go c.addOwned(ctx)
	})
	for range c.Config.Workers {
		running.Go(func() {
			for ref, over := c.queue.Get(); !over && ctx.Err() == nil; ref, over = c.queue.Get() {
				if errors.Is(c.visit(ctx, ref), state.ErrFenced) {
					resign()
				}
				c.queue.Done(ref)
			}
		})
	}
	<-ctx.Done()
}

func (c *controller) visit(ctx context.Context, ref events.Ref) error {
	var again time.Duration
	err := c.Scope.Within(ctx, ref.Namespace, func(ctx context.Context) (err error) {
		ctx, cancel := context.WithTimeout(ctx, cluster.RequestTimeout)
		defer cancel()
		again, err = c.reconcile(ctx, ref)
		return err
	})
	switch {
	case err == nil || ctx.Err() != nil || fault.Of(err).Reason == fault.WaitingForScope:
		c.queue.Forget(ref)
	case errors.Is(err, errStale), apierrors.IsConflict(err), apierrors.IsNotFound(err):
		c.queue.AddRateLimited(ref)
	default:
		log := c.Logger(ref, 0)
		log.Warn().Err(err).Msg("cannot serve the custom resource")
		c.queue.AddRateLimited(ref)
	}
	if again > 0 {
		c.queue.AddAfter(ref, again)
	}
	return err
}

func (c *controller) in(kind, namespace string) dynamic.ResourceInterface {
	return c.cluster.Client.Dynamic.Resource(cluster.ResourceOf(kind)).Namespace(namespace)
}

func (c *controller) informer(kind, namespace string) cache.SharedInformer {
	client := c.in(kind, namespace)
	informer := cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return client.List(ctx, o) },
		WatchFuncWithContext: client.Watch,
	}, &unstructured.Unstructured{}, c.Config.CustomResources.Resync)
	// These fail only once the informer runs.
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) {
		if ctx.Err() == nil {
			c.Log.Warn().Err(err).Str("kind", kind).Msg("cannot watch the custom resources; `slipway check` says what is missing")
		}
	})
	changed := func(item any) {
		if name, err := cache.DeletionHandlingObjectToName(item); err == nil {
			c.queue.Add(events.Ref{Namespace: name.Namespace, Kind: kind, Name: name.Name})
		}
	}
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, item any) { changed(item) }, DeleteFunc: changed})
	return informer
}

// cached is nil if the watch knows no such resource.
func (c *controller) cached(ref events.Ref) *unstructured.Unstructured {
	for _, store := range c.seen[ref.Kind] {
		if item, found, _ := store.GetByKey(ref.Namespace + "/" + ref.Name); found {
			return item.(*unstructured.Unstructured)
		}
	}
	return nil
}

// addOwned also finds the services whose resource went while no planner watched.
func (c *controller) addOwned(ctx context.Context) {
	for c.Store.View(ctx, func(tx *state.Tx) error {
		for _, svc := range tx.Services("") {
			if svc.Owner != nil {
				c.queue.Add(svc.Ref)
			}
		}
		return nil
	}) != nil && stage.Sleep(ctx, time.Second) {
		c.Log.Warn().Msg("cannot list the services that custom resources own")
	}
}

func (c *controller) addNamespace(namespace string) {
	for kind, stores := range c.seen {
		for _, store := range stores {
			for _, key := range store.ListKeys() {
				if name, ok := strings.CutPrefix(key, namespace+"/"); ok {
					c.queue.Add(events.Ref{Namespace: namespace, Kind: kind, Name: name})
				}
			}
		}
	}
}

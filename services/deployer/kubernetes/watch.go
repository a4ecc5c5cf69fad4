package kubernetes

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
)

const (
	// discoveryPoll is how often the optional APIs are looked for.
	discoveryPoll = 5 * time.Second
	byOwner       = "owner"
)

// Start watches Slipway's objects and their pods in every namespace. It fails if those that every cluster has cannot be listed.
func (t *Target) Start(ctx context.Context, changed func(events.Ref)) error {
	// client-go would otherwise log, in a format of its own, what the error handler logs.
	watching, stop := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	t.stopWatches = stop
	starting, cancel := context.WithTimeout(ctx, cluster.RequestTimeout)
	defer cancel()

	var synced []cache.DoneChecker
	for _, resource := range append(cluster.Written(), cluster.Pods) {
		informer, err := t.informer(starting, resource, changed)
		if err != nil {
			t.Close()
			return cluster.Unavailable(err)
		}
		t.watches.Go(func() { informer.RunWithContext(watching) })
		synced = append(synced, informer.HasSyncedChecker())
	}
	for _, resource := range optional() {
		t.watches.Go(func() { t.watchWhileServed(watching, resource, changed) })
	}
	t.watches.Go(func() { t.secrets.Keep(watching, t.log, changed) })
	if !cache.WaitFor(starting, "", synced...) {
		t.Close()
		return cluster.Unavailable(starting.Err())
	}
	return nil
}

// watchWhileServed watches a resource whenever the cluster has it and lets Slipway list it.
func (t *Target) watchWhileServed(ctx context.Context, resource schema.GroupVersionResource, changed func(events.Ref)) {
	var stop func()
	warned := false
	tick := time.NewTicker(discoveryPoll)
	defer tick.Stop()
	for {
		served, err := t.cluster.Serves(ctx, resource)
		switch {
		case err != nil: // an outage says nothing either way
		case served && stop == nil:
			stop, err = t.startWatch(ctx, resource, changed)
			if apierrors.IsForbidden(err) && !warned {
				warned = true
				t.log.Warn().Err(err).Str("resource", resource.Resource).Msg("cannot watch; routes of this kind need the permissions in docs/kubernetes.md")
			}
		case !served && stop != nil:
			stop()
			stop = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
	}
}

func (t *Target) startWatch(ctx context.Context, resource schema.GroupVersionResource, changed func(events.Ref)) (stop func(), err error) {
	informer, err := t.informer(ctx, resource, changed)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	t.watches.Go(func() { informer.RunWithContext(ctx) })
	return func() {
		cancel()
		t.sightings.stores.Delete(resource)
	}, nil
}

// informer returns one that has yet to be run.
func (t *Target) informer(ctx context.Context, resource schema.GroupVersionResource, changed func(events.Ref)) (cache.SharedInformer, error) {
	client := t.cluster.Client.Dynamic.Resource(resource)
	// An informer retries for ever, so a wrong address or a missing permission is found here.
	ctx, cancel := context.WithTimeout(ctx, cluster.RequestTimeout)
	defer cancel()
	if _, err := client.List(ctx, metav1.ListOptions{LabelSelector: kube.Managed, Limit: 1}); err != nil {
		return nil, err
	}
	informer := cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			o.LabelSelector = kube.Managed
			return client.List(ctx, o)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.LabelSelector = kube.Managed
			return client.Watch(ctx, o)
		},
	}, &unstructured.Unstructured{}, 0, cache.Indexers{byOwner: func(item any) ([]string, error) {
		if ref, ok := ownerOf(item); ok {
			return []string{ref.String()}, nil
		}
		return nil, nil
	}})

	if err := informer.SetTransform(keepIdentity); err != nil {
		return nil, err
	}
	err := informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) {
		if ctx.Err() == nil && !apierrors.IsNotFound(err) {
			t.log.Warn().Err(err).Str("resource", resource.Resource).Msg("watch broke; starting it again")
		}
	})
	if err != nil {
		return nil, err
	}
	notify := func(item any) {
		if ref, ok := ownerOf(item); ok {
			changed(ref)
		}
	}
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: notify,
		// An edit may have taken the owner's labels off.
		UpdateFunc: func(before, after any) { notify(before); notify(after) },
		DeleteFunc: notify,
	})
	if resource != cluster.Pods {
		t.sightings.stores.Store(resource, informer.GetIndexer())
	}
	return informer, err
}

func ownerOf(item any) (events.Ref, bool) {
	if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = missed.Obj
	}
	if object, ok := item.(metav1.Object); ok {
		return kube.Owner(object)
	}
	return events.Ref{}, false
}

// keepIdentity drops all but whose an object is, since nothing else is read from a cache.
func keepIdentity(item any) (any, error) {
	if object, ok := item.(*unstructured.Unstructured); ok {
		delete(object.Object, "spec")
		delete(object.Object, "status")
		object.SetManagedFields(nil)
	}
	return item, nil
}

// sightings is what the watches have seen.
type sightings struct {
	// stores holds a cache.Indexer for each resource that is watched.
	stores sync.Map
}

// of names the service's objects.
func (s *sightings) of(ref events.Ref) (keys []objectKey) {
	for key, store := range s.stores.Range {
		resource := key.(schema.GroupVersionResource)
		items, _ := store.(cache.Indexer).ByIndex(byOwner, ref.String()) // the index exists
		for _, item := range items {
			if object, ok := item.(metav1.Object); ok && (object.GetNamespace() == ref.Namespace || ofRoute(resource)) {
				keys = append(keys, objectKey{resource, object.GetNamespace(), object.GetName()})
			}
		}
	}
	return keys
}

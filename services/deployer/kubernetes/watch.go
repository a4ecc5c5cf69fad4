package kubernetes

import (
	"context"
	"slices"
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

// Start watches Slipway's objects and their pods wherever the installation serves. It fails if those that every cluster has
// cannot be listed, but not for one listed namespace's permissions, which go when that namespace does, nor for what only hosts need.
func (t *Target) Start(ctx context.Context, changed func(events.Ref)) error {
	// client-go would otherwise log, in a format of its own, what the error handler logs.
	watching, stop := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	t.stopWatches = stop
	starting, cancel := context.WithTimeout(ctx, cluster.RequestTimeout)
	defer cancel()

	var synced []cache.DoneChecker
	later := t.feeds(optional())
	for _, f := range t.feeds(append(cluster.Written(), cluster.Pods, cluster.ConfigMaps)) {
		informer, err := t.informer(starting, f, changed)
		if apierrors.IsForbidden(err) && (f.namespace != metav1.NamespaceAll || f.resource == cluster.ConfigMaps) {
			later = append(later, f)
			continue
		}
		if err != nil {
			t.Close()
			return cluster.Unavailable(err)
		}
		t.watches.Go(func() { informer.RunWithContext(watching) })
		synced = append(synced, informer.HasSyncedChecker())
	}
	for _, f := range later {
		t.watches.Go(func() { t.watchWhileServed(watching, f, changed) })
	}
	t.watches.Go(func() { t.secrets.Keep(watching, t.scope, t.log, changed) })
	if !cache.WaitFor(starting, "", synced...) {
		t.Close()
		return cluster.Unavailable(starting.Err())
	}
	return nil
}

// feed is one watch.
type feed struct {
	resource  schema.GroupVersionResource
	namespace string
}

func (t *Target) feeds(resources []schema.GroupVersionResource) (feeds []feed) {
	for _, resource := range resources {
		for _, namespace := range t.watched(resource) {
			feeds = append(feeds, feed{resource, namespace})
		}
	}
	return feeds
}

// watched lists the namespaces in which a resource is looked for, or "" for all.
func (t *Target) watched(resource schema.GroupVersionResource) []string {
	served := t.scope.Watched()
	if served[0] == metav1.NamespaceAll || !ofRoute(resource) {
		return served
	}
	return union(served, t.gateways)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// watchWhileServed watches a resource whenever the cluster has it and lets Slipway list it.
func (t *Target) watchWhileServed(ctx context.Context, f feed, changed func(events.Ref)) {
	var stop func()
	warned := false
	tick := time.NewTicker(discoveryPoll)
	defer tick.Stop()
	for {
		served, err := t.cluster.Serves(ctx, f.resource)
		switch {
		case err != nil: // an outage says nothing either way
		case served && stop == nil:
			stop, err = t.startWatch(ctx, f, changed)
			if apierrors.IsForbidden(err) && !warned {
				warned = true
				t.log.Warn().Err(err).Str("resource", f.resource.Resource).Msg("cannot watch; objects of this kind need the permissions in docs/kubernetes.md")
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

func (t *Target) startWatch(ctx context.Context, f feed, changed func(events.Ref)) (stop func(), err error) {
	informer, err := t.informer(ctx, f, changed)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	t.watches.Go(func() { informer.RunWithContext(ctx) })
	return func() {
		cancel()
		t.sightings.stores.Delete(f)
	}, nil
}

// informer returns one that has yet to be run.
func (t *Target) informer(ctx context.Context, f feed, changed func(events.Ref)) (cache.SharedInformer, error) {
	client := t.cluster.Client.Dynamic.Resource(f.resource).Namespace(f.namespace)
	// An informer retries for ever, so a wrong address or a missing permission is found here.
	ctx, cancel := context.WithTimeout(ctx, cluster.RequestTimeout)
	defer cancel()
	if _, err := client.List(ctx, metav1.ListOptions{LabelSelector: kube.ManagedSelector, Limit: 1}); err != nil {
		return nil, err
	}
	informer := cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			o.LabelSelector = kube.ManagedSelector
			return client.List(ctx, o)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.LabelSelector = kube.ManagedSelector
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
			t.log.Warn().Err(err).Str("resource", f.resource.Resource).Msg("watch broke; starting it again")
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
	if f.resource != cluster.Pods {
		t.sightings.stores.Store(f, informer.GetIndexer())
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
		delete(object.Object, "data")
		object.SetManagedFields(nil)
	}
	return item, nil
}

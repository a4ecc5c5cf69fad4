package kubernetes

import (
	"context"

	"github.com/go-logr/logr"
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

// Start watches Slipway's objects and their pods in every namespace. It fails if they cannot be listed.
func (t *Target) Start(ctx context.Context, changed func(events.Ref)) error {
	// client-go would otherwise log, in a format of its own, what the error handler logs.
	watching, stop := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	t.stopWatches = stop
	starting, cancel := context.WithTimeout(ctx, cluster.RequestTimeout)
	defer cancel()

	var synced []cache.DoneChecker
	for _, resource := range append(cluster.Written(), cluster.Pods) {
		// An informer retries for ever, so a wrong address or a missing permission is found here.
		_, err := t.cluster.Client.Dynamic.Resource(resource).List(starting, metav1.ListOptions{LabelSelector: kube.Managed, Limit: 1})
		if err != nil {
			t.Close()
			return cluster.Unavailable(err)
		}
		informer, err := t.informer(resource, changed)
		if err != nil {
			t.Close()
			return err
		}
		t.watches.Go(func() { informer.RunWithContext(watching) })
		synced = append(synced, informer.HasSyncedChecker())
	}
	if !cache.WaitFor(starting, "", synced...) {
		t.Close()
		return cluster.Unavailable(starting.Err())
	}
	return nil
}

func (t *Target) informer(resource schema.GroupVersionResource, changed func(events.Ref)) (cache.SharedInformer, error) {
	client := t.cluster.Client.Dynamic.Resource(resource)
	informer := cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			o.LabelSelector = kube.Managed
			return client.List(ctx, o)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.LabelSelector = kube.Managed
			return client.Watch(ctx, o)
		},
	}, &unstructured.Unstructured{}, 0)

	if err := informer.SetTransform(keepIdentity); err != nil {
		return nil, err
	}
	err := informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) {
		if ctx.Err() == nil {
			t.log.Warn().Err(err).Str("resource", resource.Resource).Msg("watch broke; starting it again")
		}
	})
	if err != nil {
		return nil, err
	}
	notify := func(item any) {
		if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = missed.Obj
		}
		if object, ok := item.(metav1.Object); ok {
			if ref, ok := kube.Owner(object); ok {
				changed(ref)
			}
		}
	}
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    notify,
		UpdateFunc: func(_, item any) { notify(item) },
		DeleteFunc: notify,
	})
	return informer, err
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

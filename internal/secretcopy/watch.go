package secretcopy

import (
	"context"

	"github.com/rs/zerolog"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-ml/slipway/internal/cluster"
)

// fate is what has become of a Secret that a watch tells of.
type fate int

const (
	present fate = iota
	// deleted comes with the Secret's very last state, and vanished with one that may be older.
	deleted
	vanished
)

// watch tells of each Secret that is seen or changes. It keeps no value.
func (c Copier) watch(ctx context.Context, log zerolog.Logger, namespace, selector string, seen func(metav1.Object, fate)) {
	client := c.cluster.Client.Dynamic.Resource(cluster.Secrets).Namespace(namespace)
	informer := cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			o.LabelSelector = selector
			return client.List(ctx, o)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.LabelSelector = selector
			return client.Watch(ctx, o)
		},
	}, &unstructured.Unstructured{}, 0)
	tell := func(item any, f fate) {
		if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item, f = missed.Obj, vanished
		}
		if secret, ok := item.(metav1.Object); ok {
			seen(secret, f)
		}
	}
	// These fail only on an informer that has been run.
	_ = informer.SetTransform(func(item any) (any, error) {
		if secret, ok := item.(*unstructured.Unstructured); ok {
			delete(secret.Object, "data")
		}
		return item, nil
	})
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) {
		if ctx.Err() == nil {
			log.Warn().Err(err).Str("resource", cluster.Secrets.Resource).Msg("watch broke; starting it again")
		}
	})
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { tell(item, present) },
		UpdateFunc: func(_, item any) { tell(item, present) },
		DeleteFunc: func(item any) { tell(item, deleted) },
	})
	informer.RunWithContext(ctx)
}

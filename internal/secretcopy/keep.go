package secretcopy

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/events"
)

// pruneEvery is long, so that deployers with an old and a new setting do not fight during an upgrade.
const pruneEvery = 10 * time.Minute

// chore is a copy to look at, and the users to make it for if it is gone. With no namespace, it is every copy of that name.
type chore struct{ namespace, name, users string }

// Keep holds the copies equal to their originals until ctx ends, and deletes those that the operator no longer names.
// If it missed a copy's deletion, it calls changed for the users it last saw, so that they can ask again if they are still there.
func (c Copier) Keep(ctx context.Context, log zerolog.Logger, changed func(events.Ref)) {
	var running sync.WaitGroup
	defer running.Wait()
	if len(c.names) > 0 {
		chores := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[chore](time.Second, time.Minute))
		defer chores.ShutDown()
		running.Go(func() { c.work(ctx, log, chores) })
		running.Go(func() {
			c.watch(ctx, log, c.from, "", func(original metav1.Object, _ fate) { chores.Add(chore{name: original.GetName()}) })
		})
		running.Go(func() {
			c.watch(ctx, log, "", c.selector(), func(secret metav1.Object, f fate) {
				todo := chore{namespace: secret.GetNamespace(), name: secret.GetName()}
				if f == deleted {
					todo.users = strings.Join(usersOf(secret), ",")
				}
				chores.Add(todo)
				if f != vanished {
					return
				}
				for _, user := range usersOf(secret) {
					kind, name, _ := strings.Cut(user, "/")
					if ref := (events.Ref{Namespace: todo.namespace, Kind: kind, Name: name}); ref.Validate() == nil {
						changed(ref)
					}
				}
			})
		})
	}
	for {
		// An operator who names no Secret need not let the deployer see any.
		if err := c.prune(ctx); err != nil && ctx.Err() == nil && (len(c.names) > 0 || !apierrors.IsForbidden(err)) {
			log.Warn().Err(err).Msg("cannot remove the copies of Secrets that kubernetes.copySecrets no longer names")
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pruneEvery):
		}
	}
}

func (c Copier) selector() string { return labelFrom + "=" + c.from }

func (c Copier) work(ctx context.Context, log zerolog.Logger, chores workqueue.TypedRateLimitingInterface[chore]) {
	for {
		todo, stop := chores.Get()
		if stop {
			return
		}
		var err error
		switch {
		case !slices.Contains(c.names, todo.name):
		case todo.namespace != "":
			err = c.provide(ctx, todo.namespace, todo.name, strings.FieldsFunc(todo.users, isComma))
		default:
			copies, listErr := c.cluster.SecretsIn("").List(ctx, c.selector())
			for _, secret := range copies {
				if secret.Name == todo.name {
					chores.Add(chore{namespace: secret.Namespace, name: secret.Name})
				}
			}
			err = listErr
		}
		if err == nil || ctx.Err() != nil || fault.Of(err).Reason == fault.NamespaceNotFound {
			chores.Forget(todo)
		} else {
			log.Warn().Err(err).Str("secret", todo.name).Msg("cannot bring a Secret's copy up to date; trying again")
			chores.AddRateLimited(todo)
		}
		chores.Done(todo)
	}
}

func (c Copier) prune(ctx context.Context) error {
	copies, err := c.cluster.SecretsIn("").List(ctx, c.selector())
	for _, secret := range copies {
		if c.made(secret) && !slices.Contains(c.names, secret.Name) {
			err = errors.Join(err, c.cluster.SecretsIn(secret.Namespace).Delete(ctx, secret.Name, cluster.Unchanged(secret)))
		}
	}
	return err
}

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

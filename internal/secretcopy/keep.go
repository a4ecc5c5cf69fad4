package secretcopy

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/scope"
	"github.com/slipway-ml/slipway/pkg/events"
)

// pruneEvery is long, so that deployers with an old and a new setting do not fight during an upgrade.
const pruneEvery = 10 * time.Minute

// chore is a copy to look at, and the users to make it for if it is gone. With no namespace, it is every copy of that name.
type chore struct{ namespace, name, users string }

// keeper writes only in the namespaces that are the installation's at that moment.
type keeper struct {
	Copier
	scope   *scope.Scope
	log     zerolog.Logger
	changed func(events.Ref)
	chores  workqueue.TypedRateLimitingInterface[chore]
}

// Keep holds the copies equal to their originals until ctx ends, and deletes those that the operator no longer names. If it missed a copy's
// deletion, or was out of its namespace, it calls changed for the users it last saw, so that they can ask again if they are still there.
func (c Copier) Keep(ctx context.Context, within *scope.Scope, log zerolog.Logger, changed func(events.Ref)) {
	var running sync.WaitGroup
	defer running.Wait()
	k := keeper{c, within, log, changed, workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[chore](time.Second, time.Minute))}
	defer k.chores.ShutDown()
	if len(c.names) > 0 {
		within.OnGain(ctx, func(namespace string) {
			for _, name := range c.names {
				k.chores.Add(chore{namespace: namespace, name: name})
			}
		})
		running.Go(func() { k.work(ctx) })
		running.Go(func() {
			c.watch(ctx, log, c.from, "", func(original metav1.Object, _ fate) { k.chores.Add(chore{name: original.GetName()}) })
		})
		for _, namespace := range within.Watched() {
			running.Go(func() { c.watch(ctx, log, namespace, c.selector(), k.copyChanged) })
		}
	}
	for {
		// An operator who names no Secret need not let the deployer see any.
		if err := k.prune(ctx); err != nil && ctx.Err() == nil && (len(c.names) > 0 || !apierrors.IsForbidden(err)) {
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

func (k keeper) copyChanged(secret metav1.Object, f fate) {
	todo := chore{namespace: secret.GetNamespace(), name: secret.GetName()}
	switch f {
	case deleted:
		todo.users = strings.Join(usersOf(secret), ",")
	case vanished:
		k.tell(todo.namespace, usersOf(secret))
	case present:
	}
	k.chores.Add(todo)
}

func (k keeper) tell(namespace string, users []string) {
	for _, user := range users {
		kind, name, _ := strings.Cut(user, "/")
		if ref := (events.Ref{Namespace: namespace, Kind: kind, Name: name}); ref.Validate() == nil {
			k.changed(ref)
		}
	}
}

func (k keeper) work(ctx context.Context) {
	for {
		todo, stop := k.chores.Get()
		if stop {
			return
		}
		if err := k.do(ctx, todo); err == nil || ctx.Err() != nil || fault.Of(err).Reason == fault.NamespaceNotFound {
			k.chores.Forget(todo)
		} else {
			k.log.Warn().Err(err).Str("secret", todo.name).Msg("cannot bring a Secret's copy up to date; trying again")
			k.chores.AddRateLimited(todo)
		}
		k.chores.Done(todo)
	}
}

func (k keeper) do(ctx context.Context, todo chore) error {
	if !slices.Contains(k.names, todo.name) {
		return nil
	}
	if todo.namespace == "" {
		copies, err := k.copies(ctx)
		for _, secret := range copies {
			if secret.Name == todo.name {
				k.chores.Add(chore{namespace: secret.Namespace, name: secret.Name})
			}
		}
		return err
	}
	users := strings.FieldsFunc(todo.users, isComma)
	err := k.scope.Within(ctx, todo.namespace, func(ctx context.Context) error { return k.provide(ctx, todo.namespace, todo.name, users) })
	if scope.Lost(err) {
		k.tell(todo.namespace, users)
		return nil
	}
	return err
}

// copies returns those that it could list, even with an error.
func (k keeper) copies(ctx context.Context) (all []*corev1.Secret, err error) {
	for _, namespace := range k.scope.Watched() {
		found, listErr := k.cluster.SecretsIn(namespace).List(ctx, k.selector())
		all, err = append(all, found...), errors.Join(err, listErr)
	}
	return all, err
}

func (k keeper) prune(ctx context.Context) error {
	copies, err := k.copies(ctx)
	for _, secret := range copies {
		if !k.made(secret) || slices.Contains(k.names, secret.Name) {
			continue
		}
		failure := k.scope.Within(ctx, secret.Namespace, func(ctx context.Context) error {
			return k.cluster.SecretsIn(secret.Namespace).Delete(ctx, secret.Name, cluster.Unchanged(secret))
		})
		if !scope.Lost(failure) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

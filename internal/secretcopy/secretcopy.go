// Package secretcopy copies the Secrets that the operator names to the namespaces that need them.
//
// A copy says where it came from and which services use it, so the cluster holds all the
// state and any number of processes may write. Each write names the version that it read.
package secretcopy

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/credentials"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
)

const (
	// labelFrom holds the original's namespace, so that two installations leave each other's copies alone.
	labelFrom = "slipway.dev/copied-from"
	// annotationUsers lists services as KIND/NAME. The record cannot stand in for it: a Job needs a copy before there is a revision.
	annotationUsers = "slipway.dev/used-by"
)

// Copier makes, mends and removes copies. Where the operator names no Secret, only Keep sends a request.
type Copier struct {
	cluster *cluster.Cluster
	from    string
	names   []string
}

// New sends no request.
func New(c *cluster.Cluster, cfg config.Kubernetes) Copier {
	return Copier{cluster: c, from: cfg.Namespace, names: cfg.CopySecrets}
}

// Names lists the Secrets that may be copied.
func (c Copier) Names() []string { return c.names }

// Original is nil unless the operator names the Secret and it exists.
func (c Copier) Original(ctx context.Context, name string) (*corev1.Secret, error) {
	if !slices.Contains(c.names, name) {
		return nil, nil
	}
	return c.cluster.Secret(ctx, c.from, name)
}

// Provide gives a service's namespace a current copy of each of the needed Secrets that the operator names.
func (c Copier) Provide(ctx context.Context, ref events.Ref, needed []string) error {
	for _, name := range c.names {
		if slices.Contains(needed, name) {
			if err := c.provide(ctx, ref.Namespace, name, []string{userOf(ref)}); err != nil {
				return err
			}
		}
	}
	return nil
}

// provide makes a copy only for some user. Given none, it mends the one that there is.
func (c Copier) provide(ctx context.Context, namespace, name string, users []string) error {
	secrets := c.cluster.SecretsIn(namespace)
	return untilUnraced(namespace, name, func() error {
		// The copy is read first, so that a write of an older original meets a conflict.
		live, err := secrets.Get(ctx, name)
		if err != nil || live == nil && len(users) == 0 || live != nil && !c.made(live) {
			return err
		}
		original, err := c.cluster.SecretsIn(c.from).Get(ctx, name)
		if err != nil || live == nil && original == nil {
			return err
		}
		if live != nil {
			users = slices.Concat(users, usersOf(live))
		}
		if original == nil {
			original = live // it may be about to be made anew, and pods need the copy meanwhile
		}
		want := c.copyOf(original, namespace, users)
		if live != nil {
			frozen := live.Immutable != nil && *live.Immutable && !maps.EqualFunc(live.Data, want.Data, bytes.Equal)
			if live.Type == want.Type && !frozen {
				return c.update(ctx, live, want)
			}
			if err := secrets.Delete(ctx, name, cluster.Unchanged(live)); err != nil {
				return err
			}
		}
		_, err = secrets.Create(ctx, want)
		return err
	})
}

// Withdraw notes that a service is gone, and deletes each copy that no other uses.
func (c Copier) Withdraw(ctx context.Context, ref events.Ref) error {
	for _, name := range c.names {
		secrets := c.cluster.SecretsIn(ref.Namespace)
		err := untilUnraced(ref.Namespace, name, func() error {
			live, err := secrets.Get(ctx, name)
			if live == nil || !c.made(live) {
				return err
			}
			// A copy that is deleted while it names a user is put back, so the user goes first.
			others := slices.DeleteFunc(usersOf(live), func(user string) bool { return user == userOf(ref) })
			if err := c.update(ctx, live, c.copyOf(live, ref.Namespace, others)); err != nil || len(others) > 0 {
				return err
			}
			if live, err = secrets.Get(ctx, name); live == nil || !c.made(live) || len(usersOf(live)) > 0 {
				return err
			}
			return secrets.Delete(ctx, name, cluster.Unchanged(live))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c Copier) made(secret metav1.Object) bool {
	return kube.IsManaged(secret) && secret.GetLabels()[labelFrom] == c.from && secret.GetNamespace() != c.from
}

func (c Copier) copyOf(original *corev1.Secret, namespace string, users []string) *corev1.Secret {
	annotations := settingsOf(original)
	annotations[annotationUsers] = strings.Join(slices.Compact(slices.Sorted(slices.Values(users))), ",")
	return &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: original.Name, Annotations: annotations,
			Labels: labels.Merge(kube.ManagedLabels(), labels.Set{labelFrom: c.from}),
		},
		Type: original.Type, Data: original.Data,
	}
}

// settingsOf returns the annotations that say where the keys apply. Others may have some controller take the copy for its own.
func settingsOf(secret *corev1.Secret) map[string]string {
	settings := map[string]string{}
	for key, value := range secret.Annotations {
		if len(credentials.Settings(map[string]string{key: value})) > 0 {
			settings[key] = value
		}
	}
	return settings
}

// update sends nothing if the copy is as wanted.
func (c Copier) update(ctx context.Context, live, want *corev1.Secret) error {
	have := c.copyOf(live, live.Namespace, usersOf(live))
	if maps.EqualFunc(have.Data, want.Data, bytes.Equal) && maps.Equal(have.Annotations, want.Annotations) {
		return nil
	}
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{"resourceVersion": live.ResourceVersion, "annotations": replacing(have.Annotations, want.Annotations)},
		"data":     replacing(have.Data, want.Data),
	})
	if err != nil {
		return fmt.Errorf("encoding a patch: %w", err)
	}
	return c.cluster.SecretsIn(live.Namespace).Patch(ctx, live.Name, patch)
}

// replacing is the merge patch that turns one map into another.
func replacing[V any](have, want map[string]V) map[string]any {
	patch := map[string]any{}
	for key := range have {
		patch[key] = nil
	}
	for key, value := range want {
		patch[key] = value
	}
	return patch
}

// untilUnraced runs a write again if another process came between its read and itself.
func untilUnraced(namespace, name string, write func() error) error {
	backoff := retry.DefaultRetry
	backoff.Steps, backoff.Factor, backoff.Jitter = 10, 1.5, 1
	err := retry.OnError(backoff, func(err error) bool {
		status, _ := err.(apierrors.APIStatus)
		secretGone := apierrors.IsNotFound(err) && status != nil && status.Status().Details != nil && status.Status().Details.Kind == cluster.Secrets.Resource
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || secretGone
	}, write)
	if err != nil {
		return cluster.NotCreated(fmt.Sprintf("the copy %s/%s of one of kubernetes.copySecrets", namespace, name), namespace, err)
	}
	return nil
}

func userOf(ref events.Ref) string { return ref.Kind + "/" + ref.Name }

func usersOf(secret metav1.Object) []string {
	return strings.FieldsFunc(secret.GetAnnotations()[annotationUsers], isComma)
}

func isComma(r rune) bool { return r == ',' }

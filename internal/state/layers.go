package state

import (
	"context"
	"errors"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway-ml/slipway/internal/api"
)

const (
	layersPrefix = "layers/"
	// keptLayers bounds a namespace's records. Forgetting one costs a transfer, and nothing else.
	keptLayers = 4096
	claimPoll  = 100 * time.Millisecond
)

// Layers is what a namespace has pushed of weights. The records are named by
// content and only spare work, so writing them needs no fence.
type Layers struct {
	store  *Store
	prefix string
}

// Layers returns the records of one namespace, which no other shares.
func (s *Store) Layers(namespace string) Layers { return Layers{s, layersPrefix + namespace + "/"} }

// Layer returns the layer with a key, or nil.
func (l Layers) Layer(ctx context.Context, key string) (found *api.Layer, err error) {
	err = l.store.View(ctx, func(tx *Tx) error {
		found = get[api.Layer](tx, l.prefix+key)
		return nil
	})
	return found, err
}

// Image returns the whole model with a key, or nil.
func (l Layers) Image(ctx context.Context, key string) (found *api.Fetched, err error) {
	err = l.store.View(ctx, func(tx *Tx) error {
		found = get[api.Fetched](tx, l.prefix+key)
		return nil
	})
	return found, err
}

// PutLayer remembers a layer under its key.
func (l Layers) PutLayer(ctx context.Context, layer api.Layer) error {
	return l.write(ctx, func(tx *Tx) { put(tx, l.prefix+layer.Key, &layer) })
}

// PutImage remembers a whole model, and forgets the oldest records if there are too many.
func (l Layers) PutImage(ctx context.Context, key string, image api.Fetched) error {
	if err := l.write(ctx, func(tx *Tx) { put(tx, l.prefix+key, &image) }); err != nil {
		return err
	}
	return l.prune(ctx, keptLayers)
}

// Forget drops a record.
func (l Layers) Forget(ctx context.Context, key string) error {
	return l.write(ctx, func(tx *Tx) { tx.delete(l.prefix + key) })
}

func (l Layers) write(ctx context.Context, change func(*Tx)) error {
	_, err := l.store.Update(ctx, func(tx *Tx) error {
		change(tx)
		return nil
	})
	return err
}

func (l Layers) prune(ctx context.Context, keep int64) error {
	const perTransaction = 100
	all, err := l.store.get(ctx, l.prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil || all.Count <= keep {
		return err
	}
	oldest, err := l.store.get(ctx, l.prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly(),
		clientv3.WithSort(clientv3.SortByModRevision, clientv3.SortAscend), clientv3.WithLimit(min(all.Count-keep, perTransaction)))
	if err != nil {
		return err
	}
	return l.write(ctx, func(tx *Tx) {
		for _, kv := range oldest.Kvs {
			tx.delete(strings.TrimPrefix(string(kv.Key), l.store.prefix))
		}
	})
}

// Claim waits until no other worker is pushing the layer with a key, and keeps them waiting until release is called.
func (l Layers) Claim(ctx context.Context, key string) (release func(), err error) {
	for {
		claim, err := l.store.claim(ctx, claimsPrefix+l.prefix+key, nil)
		if err == nil {
			return claim.Release, nil
		}
		if !errors.Is(err, ErrClaimed) {
			return nil, err
		}
		select {
		case <-time.After(claimPoll):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

package cluster

import (
	"context"
	"sync"
)

type memoKey struct{}

// ReadingOnce returns a context under which a namespace's logins, a ServiceAccount and a service's
// objects are each read once. It is for one short piece of work, whose steps would each ask again.
func ReadingOnce(ctx context.Context) context.Context {
	return context.WithValue(ctx, memoKey{}, &sync.Map{})
}

// remembered returns what read has given for the key under [ReadingOnce]. Callers share the value, and must not change it.
func remembered[T any](ctx context.Context, key string, read func() (T, error)) (T, error) {
	memo, _ := ctx.Value(memoKey{}).(*sync.Map)
	if memo == nil {
		return read()
	}
	if value, known := memo.Load(key); known {
		return value.(T), nil
	}
	value, err := read()
	if err == nil {
		memo.Store(key, value)
	}
	return value, err
}

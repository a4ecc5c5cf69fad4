package weights

import (
	"context"
	"slices"

	"github.com/slipway-ml/slipway/internal/api"
)

// Memory is what a namespace has pushed before. The registry may have lost any of it since.
type Memory interface {
	// Layer and Image return nil for a key that they do not know.
	Layer(ctx context.Context, key string) (*api.Layer, error)
	Image(ctx context.Context, key string) (*api.Fetched, error)
	PutLayer(ctx context.Context, layer api.Layer) error
	PutImage(ctx context.Context, key string, image api.Fetched) error
	Forget(ctx context.Context, key string) error
	// Claim waits for any other worker that is pushing the same layer.
	Claim(ctx context.Context, key string) (release func(), err error)
}

// Briefing is the Memory of a pod, which cannot reach the record: it is told what is known, and tells what it adds.
type Briefing struct {
	Known []api.Layer
	// Tell may be nil. It is called from several goroutines.
	Tell func(api.Layer)
}

// Layer implements Memory.
func (b Briefing) Layer(_ context.Context, key string) (*api.Layer, error) {
	if i := slices.IndexFunc(b.Known, func(l api.Layer) bool { return l.Key == key }); i >= 0 {
		return &b.Known[i], nil
	}
	return nil, nil
}

// PutLayer implements Memory.
func (b Briefing) PutLayer(_ context.Context, layer api.Layer) error {
	if b.Tell != nil {
		b.Tell(layer)
	}
	return nil
}

// Image implements Memory. Whoever made the pod has looked already.
func (Briefing) Image(context.Context, string) (*api.Fetched, error) { return nil, nil }

// PutImage implements Memory.
func (Briefing) PutImage(context.Context, string, api.Fetched) error { return nil }

// Forget implements Memory.
func (Briefing) Forget(context.Context, string) error { return nil }

// Claim implements Memory.
func (Briefing) Claim(context.Context, string) (func(), error) { return func() {}, nil }

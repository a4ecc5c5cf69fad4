package uploaded

import (
	"context"
	"slices"
	"sync"
)

const (
	// maxPackBytes is how much of a shared blob is read at once: more than any pack that Slipway makes.
	maxPackBytes = 4 << 20
	// Readers go through a listing in order, so few packs are in use at a time.
	cachedPacks = 16
)

// packCache holds the blobs that small files share, so that each costs one request.
type packCache struct {
	mu sync.Mutex
	// packs has the most recently used last.
	packs []*pack
}

type pack struct {
	digest string
	// turn is a lock that a waiter can give up on.
	turn chan struct{}
	data []byte
}

func (c *packCache) get(ctx context.Context, digest string, read func(context.Context, string) ([]byte, error)) ([]byte, error) {
	p := c.touch(digest)
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if p.data == nil {
		data, err := read(ctx, digest)
		if err != nil {
			return nil, err
		}
		p.data = data
	}
	return p.data, nil
}

func (c *packCache) touch(digest string) *pack {
	c.mu.Lock()
	defer c.mu.Unlock()
	var p *pack
	if i := slices.IndexFunc(c.packs, func(p *pack) bool { return p.digest == digest }); i >= 0 {
		p = c.packs[i]
		c.packs = slices.Delete(c.packs, i, i+1)
	} else {
		p = &pack{digest: digest, turn: make(chan struct{}, 1)}
	}
	if len(c.packs) == cachedPacks {
		c.packs = slices.Delete(c.packs, 0, 1)
	}
	c.packs = append(c.packs, p)
	return p
}

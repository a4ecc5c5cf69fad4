// Package azure reads the URLs of Azure Blob Storage.
package azure

import (
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket"
)

type origin struct {
	next     source.Source
	access   *access
	maxFiles int
	// clients saves making one for each range.
	mu      sync.Mutex
	clients map[address]*client
}

// Over returns a source that reads the URLs of Azure Blob Storage, and hands any other to next.
func Over(next source.Source, transport *http.Transport, creds source.Credentials, maxFiles int) source.Source {
	return &origin{next: next, access: newAccess(transport, creds), maxFiles: maxFiles, clients: map[address]*client{}}
}

func (o *origin) Resolve(ctx context.Context, uri string) (source.Listing, error) {
	if !Takes(uri) {
		return o.next.Resolve(ctx, uri)
	}
	c, at, err := o.locate(uri)
	if err != nil {
		return source.Listing{}, err
	}
	return bucket.Resolve(ctx, c, at, o.maxFiles)
}

func (o *origin) Open(ctx context.Context, uri string, file source.File, offset, length int64) (io.ReadCloser, error) {
	if !Takes(uri) {
		return o.next.Open(ctx, uri, file, offset, length)
	}
	c, at, err := o.locate(uri)
	if err != nil {
		return nil, err
	}
	if length == 0 {
		return http.NoBody, nil
	}
	return c.read(ctx, bucket.Range{At: at.Of(file), File: file, Offset: offset, Length: length})
}

func (o *origin) locate(uri string) (*client, bucket.Location, error) {
	const remembered = 128 // A server may live long, and see a new SAS with each request.
	addr, at, err := parse(uri)
	if err != nil {
		return nil, at, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if c := o.clients[addr]; c != nil {
		return c, at, nil
	}
	c, err := o.access.connect(addr)
	if err != nil {
		return nil, at, bucket.Explain(at.Name, err, "")
	}
	if len(o.clients) == remembered {
		clear(o.clients)
	}
	o.clients[addr] = c
	return c, at, nil
}

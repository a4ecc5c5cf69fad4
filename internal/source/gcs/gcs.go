// Package gcs reads gs:// URIs, from Google Cloud Storage.
package gcs

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"sync"

	"google.golang.org/api/storage/v1"

	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket"
)

type origin struct {
	// client is made at first use, since that may read files.
	client   func() (*client, error)
	maxFiles int
}

// New returns the source of gs:// URIs.
func New(transport *http.Transport, creds source.Credentials, maxFiles int) source.Source {
	return origin{maxFiles: maxFiles, client: sync.OnceValues(func() (*client, error) { return newClient(transport, creds) })}
}

func (o origin) locate(uri string) (*client, bucket.Location, error) {
	at, err := bucket.Parse(uri)
	if err != nil {
		return nil, at, err
	}
	c, err := o.client()
	if err != nil {
		return nil, at, bucket.Explain(at.Name, err, "")
	}
	return c, at, nil
}

func (o origin) Resolve(ctx context.Context, uri string) (source.Listing, error) {
	c, at, err := o.locate(uri)
	if err != nil {
		return source.Listing{}, err
	}
	listing, err := bucket.Resolve(ctx, c, at, o.maxFiles)
	if err != nil {
		return source.Listing{}, err
	}
	retained, err := c.keepsVersions(ctx, at)
	if err != nil {
		return source.Listing{}, err
	}
	for i := range listing.Files {
		listing.Files[i].Retained = retained
	}
	return listing, nil
}

// keepsVersions is false too for a reader who may not see the bucket's settings.
func (c *client) keepsVersions(ctx context.Context, at bucket.Location) (bool, error) {
	ctx, cancel := bucket.Patient(ctx)
	defer cancel()
	b, err := c.api(c.fallback.Found()).Buckets.Get(at.Bucket).Fields("versioning").Context(ctx).Do()
	if err = c.explain(at, err); err != nil {
		return false, bucket.UnlessRefused(err)
	}
	return b.Versioning != nil && b.Versioning.Enabled, nil
}

func (o origin) Open(ctx context.Context, uri string, file source.File, offset, length int64) (io.ReadCloser, error) {
	c, at, err := o.locate(uri)
	if err != nil {
		return nil, err
	}
	if length == 0 {
		return http.NoBody, nil
	}
	r := bucket.Range{At: at.Of(file), File: file, Offset: offset, Length: length}
	resp, err := call(ctx, c, r.At, func(api *storage.Service) (*http.Response, error) { //nolint:bodyclose // Read takes it over.
		get := api.Objects.Get(r.At.Bucket, r.At.Key).Context(ctx)
		if generation, _ := strconv.ParseInt(file.Version, 10, 64); generation != 0 {
			get.Generation(generation)
		}
		get.Header().Set("Range", r.Header())
		return get.Download()
	})
	if err != nil {
		return nil, r.Diagnose(ctx, c, err)
	}
	return r.Read(bucket.Reply{
		Body: resp.Body, ContentRange: resp.Header.Get("Content-Range"), Length: resp.ContentLength, Version: resp.Header.Get("X-Goog-Generation"),
	})
}

const objectFields = "name,size,generation,md5Hash,crc32c"

// List implements bucket.Store.
func (c *client) List(ctx context.Context, at bucket.Location, page string) (bucket.Page, error) {
	objects, err := call(ctx, c, at, func(api *storage.Service) (*storage.Objects, error) {
		list := api.Objects.List(at.Bucket).Prefix(at.Key).Fields("nextPageToken", "items("+objectFields+")").Context(ctx)
		if page != "" {
			list.PageToken(page)
		}
		return list.Do()
	})
	if err != nil {
		return bucket.Page{}, err
	}
	listed := bucket.Page{Next: objects.NextPageToken}
	for _, object := range objects.Items {
		if object != nil {
			listed.Files = append(listed.Files, describe(object))
		}
	}
	return listed, nil
}

// Stat implements bucket.Store.
func (c *client) Stat(ctx context.Context, at bucket.Location) (source.File, error) {
	object, err := call(ctx, c, at, func(api *storage.Service) (*storage.Object, error) {
		return api.Objects.Get(at.Bucket, at.Key).Fields(objectFields).Context(ctx).Do()
	})
	if err != nil {
		return source.File{}, err
	}
	return describe(object), nil
}

func describe(o *storage.Object) source.File {
	f := source.File{Path: o.Name, Size: int64(o.Size), Checksum: bucket.Checksum("md5", o.Md5Hash)}
	if f.Checksum == "" { // A composed object has no MD5.
		f.Checksum = bucket.Checksum("crc32c", o.Crc32c)
	}
	if o.Generation != 0 {
		f.Version = strconv.FormatInt(o.Generation, 10)
	}
	return f
}

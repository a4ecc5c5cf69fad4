package azure

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket"
)

// client reads one container.
type client struct {
	container *container.Client
	anonymous bool
	// oneBlob means that the query is for one blob or one version of it, so that no other can be asked for.
	oneBlob bool
	advice  string
}

// List implements bucket.Store.
func (c *client) List(ctx context.Context, at bucket.Location, page string) (bucket.Page, error) {
	if c.oneBlob {
		return bucket.Page{}, nil
	}
	options := &container.ListBlobsFlatOptions{Include: container.ListBlobsInclude{Metadata: true}}
	if at.Key != "" {
		options.Prefix = &at.Key
	}
	if page != "" {
		options.Marker = &page
	}
	out, err := c.container.NewListBlobsFlatPager(options).NextPage(ctx)
	if err != nil {
		return bucket.Page{}, c.explain(at, err)
	}
	listed := bucket.Page{Next: value(out.NextMarker)}
	for _, item := range value(out.Segment).BlobItems {
		if p := item.Properties; p != nil && !isDirectory(item.Metadata) {
			f := c.describe(p.ContentLength, p.ETag, item.VersionID, p.ContentMD5)
			f.Path = value(item.Name)
			listed.Files = append(listed.Files, f)
		}
	}
	return listed, nil
}

// Stat implements bucket.Store.
func (c *client) Stat(ctx context.Context, at bucket.Location) (source.File, error) {
	p, err := c.container.NewBlobClient(at.Key).GetProperties(ctx, nil)
	if err != nil {
		return source.File{}, c.explain(at, err)
	}
	if isDirectory(p.Metadata) {
		return source.File{}, fault.Permanent(fault.SourceNotFound, "%s is a directory", at.Name)
	}
	return c.describe(p.ContentLength, p.ETag, p.VersionID, p.ContentMD5), nil
}

func (c *client) describe(size *int64, etag *azcore.ETag, version *string, md5 []byte) source.File {
	f := source.File{Size: bucket.Size(size), Version: unquote(etag), Checksum: bucket.Checksum("md5", base64.StdEncoding.EncodeToString(md5))}
	if value(version) != "" && !c.oneBlob {
		f.Version, f.Retained = *version, true
	}
	return f
}

// isDirectory knows the blobs that stand for the directories of a hierarchical namespace.
func isDirectory(metadata map[string]*string) bool {
	for name, v := range metadata {
		if strings.EqualFold(name, "hdi_isfolder") && strings.EqualFold(value(v), "true") {
			return true
		}
	}
	return false
}

func (c *client) read(ctx context.Context, r bucket.Range) (io.ReadCloser, error) {
	b := c.container.NewBlobClient(r.At.Key)
	options := &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: r.Offset, Count: r.Length}}
	if r.File.Retained {
		var err error
		if b, err = b.WithVersionID(r.File.Version); err != nil {
			return nil, c.explain(r.At, err)
		}
	} else if r.File.Version != "" {
		etag := azcore.ETag(`"` + r.File.Version + `"`)
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfMatch: &etag}}
	}
	out, err := b.DownloadStream(ctx, options)
	if err != nil {
		return nil, r.Diagnose(ctx, c, c.explain(r.At, err))
	}
	reply := bucket.Reply{Body: out.Body, ContentRange: value(out.ContentRange), Length: -1, Version: unquote(out.ETag)}
	if r.File.Retained {
		reply.Version = value(out.VersionID)
	}
	if out.ContentLength != nil {
		reply.Length = *out.ContentLength
	}
	return r.Read(reply)
}

func (c *client) explain(at bucket.Location, err error) error {
	if failed, ok := errors.AsType[*azcore.ResponseError](err); ok {
		a := &bucket.Answer{Status: failed.StatusCode, Code: failed.ErrorCode, Header: value(failed.RawResponse).Header}
		// Azure hides a private container from a stranger behind a 404.
		hidden := c.anonymous && a.Status == http.StatusNotFound && a.Code == "ResourceNotFound"
		switch {
		case hidden, a.Code == "PublicAccessNotPermitted":
			return bucket.Denied(at.Name, a, c.advice)
		case a.Code == "BlobArchived":
			return fault.Permanent(fault.InvalidSource, "%s is archived; rehydrate it, then apply again", at.Name)
		}
		err = a
	}
	return bucket.Explain(at.Name, err, c.advice)
}

// unquote is needed since a list gives ETags bare, and a header in quotes.
func unquote(etag *azcore.ETag) string { return strings.Trim(string(value(etag)), `"`) }

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

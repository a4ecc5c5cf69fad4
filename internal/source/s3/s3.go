// Package s3 reads s3:// URIs, from Amazon S3 and the servers that speak its protocol.
package s3

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket"
)

type origin struct {
	// client is made at first use, since that may read files.
	client   func() (*client, error)
	maxFiles int
}

// New returns the source of s3:// URIs.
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
	if err == nil {
		err = c.pin(ctx, at, listing.Files)
	}
	if err != nil {
		return source.Listing{}, err
	}
	return listing, nil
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
	in := &s3.GetObjectInput{Bucket: &r.At.Bucket, Key: &r.At.Key, Range: new(r.Header())}
	if file.Retained {
		in.VersionId = &file.Version
	} else if file.Version != "" {
		in.IfMatch = new(`"` + file.Version + `"`)
	}
	out, err := call(ctx, c, r.At, c.api.GetObject, in)
	if err != nil {
		return nil, r.Diagnose(ctx, c, err)
	}
	reply := bucket.Reply{Body: out.Body, ContentRange: aws.ToString(out.ContentRange), Length: -1, Version: unquote(out.ETag)}
	if file.Retained {
		reply.Version = aws.ToString(out.VersionId)
	}
	if out.ContentLength != nil {
		reply.Length = *out.ContentLength
	}
	return r.Read(reply)
}

// List implements bucket.Store. It gives only keys and sizes; pin adds the rest.
func (c *client) List(ctx context.Context, at bucket.Location, page string) (bucket.Page, error) {
	in := &s3.ListObjectsV2Input{Bucket: &at.Bucket, Prefix: &at.Key}
	if page != "" {
		in.ContinuationToken = &page
	}
	out, err := call(ctx, c, at, c.api.ListObjectsV2, in)
	if err != nil {
		return bucket.Page{}, err
	}
	var listed bucket.Page
	for _, object := range out.Contents {
		listed.Files = append(listed.Files, source.File{Path: aws.ToString(object.Key), Size: bucket.Size(object.Size)})
	}
	if aws.ToBool(out.IsTruncated) {
		if listed.Next = aws.ToString(out.NextContinuationToken); listed.Next == "" {
			return bucket.Page{}, fault.Permanent(fault.Unsupported, "%s cuts its list short and gives no way to go on; the server must support ListObjectsV2", at.Name)
		}
	}
	return listed, nil
}

// Stat implements bucket.Store.
func (c *client) Stat(ctx context.Context, at bucket.Location) (source.File, error) {
	out, err := c.head(ctx, at, s3.HeadObjectInput{})
	if err != nil {
		return source.File{}, err
	}
	// Servers that keep objects in a file system answer for its directories too.
	if kind := aws.ToString(out.ContentType); aws.ToInt64(out.ContentLength) == 0 && strings.HasSuffix(kind, "directory") {
		return source.File{}, fault.Permanent(fault.SourceNotFound, "%s is an empty directory; check the URI", at.Name)
	}
	return source.File{Size: bucket.Size(out.ContentLength)}, nil
}

func unquote(etag *string) string {
	return strings.Trim(strings.TrimPrefix(aws.ToString(etag), "W/"), `"`)
}

// Package yatai reads yatai://bentos/NAME:VERSION and yatai://models/NAME:VERSION,
// each of which is one archive on a Yatai server.
//
// Yatai offers no digest. A file's Version is a hash of what it says of the
// upload, and after a space the archive's ETag or measured SHA-256, if either is known.
package yatai

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/web"
)

// BentoURI is the URI of the Bento NAME:VERSION.
func BentoURI(tag string) string { return "yatai://bentos/" + strings.ToLower(tag) }

// ModelURI is the URI of the model NAME:VERSION.
func ModelURI(tag string) string { return "yatai://models/" + strings.ToLower(tag) }

// TagPart is the pattern, as one group, of a tag's name or version.
const TagPart = `([a-z0-9](?:[-._a-z0-9]{0,61}[a-z0-9])?)`

var uriForm = regexp.MustCompile(`^yatai://(bento|model)s/` + TagPart + `:` + TagPart + `$`)

// object is a Bento or a model.
type object struct{ uri, kind, name, version string }

func parse(uri string) (object, error) {
	parts := uriForm.FindStringSubmatch(strings.ToLower(uri))
	if parts == nil {
		return object{}, fault.Permanent(fault.InvalidSource, "%s is neither yatai://bentos/NAME:VERSION nor yatai://models/NAME:VERSION", source.Redact(uri))
	}
	return object{parts[0], parts[1], parts[2], parts[3]}, nil
}

func (o object) path() string {
	return o.kind + "_repositories/" + o.name + "/" + o.kind + "s/" + o.version
}

type origin struct {
	*api
	// signed has the signed URLs by Version, so that the ranges of a file share one.
	signed  sync.Map
	signing chan struct{}
}

// New returns the source of yatai:// URIs.
func New(transport http.RoundTripper, credentials source.Credentials) source.Source {
	return &origin{api: &api{client: web.NewClient(transport), credentials: credentials}, signing: make(chan struct{}, 1)}
}

func (s *origin) Resolve(ctx context.Context, uri string) (source.Listing, error) {
	o, err := parse(uri)
	if err != nil {
		return source.Listing{}, err
	}
	rec, err := s.record(ctx, o)
	if err != nil {
		return source.Listing{}, err
	}
	file, err := s.pin(ctx, o, rec)
	if err != nil {
		return source.Listing{}, err
	}
	file.Path, file.Version = o.name+"-"+o.version+".tar", strings.TrimSpace(rec.upload+" "+file.Version)
	return source.Listing{Files: []source.File{file}}, nil
}

// pin asks with GET, since a URL is signed for that alone and the proxy has no HEAD.
// The size in a manifest is that of the files, not of their archive.
func (s *origin) pin(ctx context.Context, o object, rec record) (source.File, error) {
	if file, ok := measured.get(rec.upload); ok && !rec.presigned() {
		return file, nil
	}
	resp, err := s.download(ctx, o, rec.upload, "bytes=0-0")
	if err != nil {
		return source.File{}, err
	}
	if resp.StatusCode == http.StatusPartialContent && web.Describe(resp).Size < 0 {
		web.Discard(resp)
		if resp, err = s.download(ctx, o, rec.upload, ""); err != nil {
			return source.File{}, err
		}
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusPartialContent {
		return source.File{}, web.StatusFault(o.uri, resp)
	}
	file := web.Describe(resp)
	if file.Size < 0 {
		return measure(ctx, o, rec, resp)
	}
	// A proxy's date may well be that of the request.
	if _, err := http.ParseTime(file.Version); err == nil {
		file.Version = ""
	}
	return file, nil
}

func (s *origin) Open(ctx context.Context, uri string, file source.File, offset, length int64) (io.ReadCloser, error) {
	o, err := parse(uri)
	if err != nil {
		return nil, err
	}
	if length == 0 {
		return http.NoBody, nil
	}
	upload, version, _ := strings.Cut(file.Version, " ")
	sum, wasMeasured := strings.CutPrefix(version, measuredPrefix)
	if file.Version = version; wasMeasured {
		file.Version = ""
	}
	resp, err := s.download(ctx, o, upload, web.Range(file, offset, length)) //nolint:bodyclose // Body takes it over.
	if err != nil {
		return nil, err
	}
	body, err := web.Body(o.uri, resp, file, offset, length)
	if err == nil && wasMeasured && length == file.Size {
		body = asMeasured(body, o, upload, file.Size, sum)
	}
	return body, err
}

func changed(o object) error {
	return fault.Permanent(fault.SourceChanged, "%s was uploaded again since it was pinned; apply again to pin what is there now", o.uri)
}

// Package web reads http:// and https:// URIs, each of which names one file.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

type origin struct {
	transport http.RoundTripper
	// patience bounds the wait for headers, and for each read of a body that Resolve measures.
	patience time.Duration
}

// New returns the source of http:// and https:// URIs.
func New(transport http.RoundTripper, _ source.Credentials) source.Source {
	return origin{transport: transport, patience: 30 * time.Second}
}

func parse(uri string) (*url.URL, error) {
	u, err := url.Parse(uri)
	if err != nil || !isHTTP(u) {
		return nil, fault.Permanent(fault.InvalidSource, "%s is not a valid URL", source.Redact(uri))
	}
	return u, nil
}

func (s origin) Resolve(ctx context.Context, uri string) (source.Listing, error) {
	u, err := parse(uri)
	if err != nil {
		return source.Listing{}, err
	}
	name := u.Path[strings.LastIndex(u.Path, "/")+1:]
	if !source.ValidPath(name) {
		return source.Listing{}, notAFile(u)
	}
	file, err := s.pin(ctx, u)
	if err != nil {
		return source.Listing{}, err
	}
	file.Path = name
	return source.Listing{Files: []source.File{file}}, nil
}

func notAFile(u *url.URL) error {
	return fault.Permanent(fault.InvalidSource, "%s names a directory, and a URL must name one file; for several, give an archive and unpack it", nameOf(u))
}

// pin asks in ever more costly ways until it learns the size.
func (s origin) pin(ctx context.Context, u *url.URL) (source.File, error) {
	head, err := s.do(ctx, http.MethodHead, u, "")
	if err != nil {
		return source.File{}, err
	}
	head.Body.Close()
	switch head.StatusCode {
	case http.StatusOK:
		if head.ContentLength > 0 { // Some origins give every HEAD a length of 0.
			return describe(head), nil
		}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return source.File{}, statusFault(nameOf(u), head)
	}

	// Any other refusal may be of HEAD alone, as with a URL that is signed for GET.
	resp, err := s.do(ctx, http.MethodGet, u, "bytes=0-0")
	if err != nil {
		return source.File{}, err
	}
	if resp.StatusCode == http.StatusPartialContent || resp.StatusCode == http.StatusRequestedRangeNotSatisfiable {
		resp.Body.Close()
		if f := describe(resp); resp.StatusCode == http.StatusPartialContent && f.Size > 0 {
			return f, nil
		}
		if resp, err = s.do(ctx, http.MethodGet, u, ""); err != nil {
			return source.File{}, err
		}
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return source.File{}, statusFault(nameOf(u), resp)
	}
	f := describe(resp)
	if f.Size < 0 {
		f.Size, err = s.measure(u, resp.Body)
	}
	return f, err
}

// measure counts the bytes of a body whose length the origin does not give.
func (s origin) measure(u *url.URL, body io.ReadCloser) (int64, error) {
	const longest = 15 * time.Minute // It may be a stream that never ends.
	timer := time.AfterFunc(s.patience, func() { body.Close() })
	defer timer.Stop()
	var size int64
	buf := make([]byte, 64<<10)
	for start := time.Now(); time.Since(start) < longest; {
		n, err := body.Read(buf)
		size += int64(n)
		switch {
		case errors.Is(err, io.EOF):
			return size, nil
		case !timer.Reset(s.patience):
			return 0, networkFault(nameOf(u), u.Hostname(), errSilent)
		case err != nil:
			return 0, networkFault(nameOf(u), u.Hostname(), err)
		}
	}
	return 0, fault.Permanent(fault.InvalidSource, "%s gives no length and has not ended after %s; serve it with a Content-Length", nameOf(u), longest)
}

func (s origin) Open(ctx context.Context, uri string, file source.File, offset, length int64) (io.ReadCloser, error) {
	u, err := parse(uri)
	if err != nil {
		return nil, err
	}
	var byteRange string
	if length < file.Size {
		if length == 0 {
			return http.NoBody, nil
		}
		byteRange = fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)
	}
	resp, err := s.do(ctx, http.MethodGet, u, byteRange)
	if err != nil {
		return nil, err
	}
	start, err := startOf(nameOf(u), resp, file, offset)
	if err != nil {
		resp.Body.Close()
		return nil, err
	}
	b := &body{ReadCloser: resp.Body, url: u, skip: offset - start}
	if offset+length == file.Size {
		return b, nil // Not cut short, so that the reader sees a body that is too long.
	}
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(b, length), b}, nil
}

// startOf checks that resp is of the pinned file, and returns where in it the body starts.
func startOf(name string, resp *http.Response, file source.File, offset int64) (int64, error) {
	how := "it is shorter"
	switch resp.StatusCode {
	case http.StatusOK, http.StatusPartialContent:
		how = change(file, resp)
	case http.StatusRequestedRangeNotSatisfiable:
	default:
		return 0, statusFault(name, resp)
	}
	if how != "" {
		return 0, fault.Permanent(fault.SourceChanged, "%s has changed since it was pinned: %s; apply again to pin what is there now", name, how)
	}
	if resp.StatusCode == http.StatusOK {
		return 0, nil
	}
	first, _ := contentRange(resp)
	if first < 0 || first > offset {
		return 0, fault.Transient(fault.SourceUnavailable, "%s answers with another range than was asked for", name)
	}
	return first, nil
}

// body drops what an origin that ignores Range sends before the offset.
type body struct {
	io.ReadCloser
	url  *url.URL
	skip int64
}

// Read returns 0 and no error while it skips, so that an idle timeout sees the origin is alive.
func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if drop := min(int64(n), b.skip); drop > 0 {
		b.skip -= drop
		n = copy(p, p[drop:n])
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = networkFault(nameOf(b.url), b.url.Hostname(), err)
	}
	return n, err
}

// Package web reads http:// and https:// URIs, each of which names one file.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

type origin struct {
	Client
	credentials source.Credentials
}

// New returns the source of http:// and https:// URIs.
func New(transport http.RoundTripper, credentials source.Credentials) source.Source {
	return origin{NewClient(transport), credentials}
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
		return source.Listing{}, notAFile(nameOf(u))
	}
	file, err := s.pin(ctx, u)
	if err != nil {
		return source.Listing{}, s.advise(u, err)
	}
	file.Path = name
	return source.Listing{Files: []source.File{file}}, nil
}

func notAFile(name string) error {
	return fault.Permanent(fault.InvalidSource, "%s names a directory, and a URL must name one file; for several, give an archive and unpack it", name)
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
			return Describe(head), nil
		}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return source.File{}, StatusFault(nameOf(u), head)
	}

	// Any other refusal may be of HEAD alone, as with a URL that is signed for GET.
	resp, err := s.do(ctx, http.MethodGet, u, "bytes=0-0")
	if err != nil {
		return source.File{}, err
	}
	if resp.StatusCode == http.StatusPartialContent || resp.StatusCode == http.StatusRequestedRangeNotSatisfiable {
		resp.Body.Close()
		if f := Describe(resp); resp.StatusCode == http.StatusPartialContent && f.Size > 0 {
			return f, nil
		}
		if resp, err = s.do(ctx, http.MethodGet, u, ""); err != nil {
			return source.File{}, err
		}
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return source.File{}, StatusFault(nameOf(u), resp)
	}
	f := Describe(resp)
	if f.Size < 0 && f.Checksum == "" && !marksItsEnd(resp) {
		return source.File{}, fault.Permanent(fault.InvalidSource,
			"%s gives no length or checksum and ends the file by closing the connection, so a part of it would pass for the whole; "+
				"serve it with a Content-Length, in chunks or over HTTP/2, or download it and give the local file", nameOf(u))
	}
	if f.Size < 0 {
		f.Size, err = s.measure(u, resp.Body)
	}
	return f, err
}

// marksItsEnd reports whether a body without a length fails when it is cut short.
func marksItsEnd(resp *http.Response) bool {
	return resp.ProtoMajor >= 2 || slices.Contains(resp.TransferEncoding, "chunked")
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
	if length == 0 && file.Size > 0 {
		return http.NoBody, nil
	}
	resp, err := s.do(ctx, http.MethodGet, u, Range(file, offset, length))
	if err != nil {
		return nil, err
	}
	r, err := Body(nameOf(u), resp, file, offset, length)
	return r, s.advise(u, err)
}

// Range returns the header that asks for a part of a file, or "" for all of it.
func Range(file source.File, offset, length int64) string {
	if length >= file.Size {
		return ""
	}
	return fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)
}

// Body checks an answer against the pin, and returns the range that was asked for. It takes over closing resp.
func Body(name string, resp *http.Response, file source.File, offset, length int64) (io.ReadCloser, error) {
	start, err := startOf(name, resp, file, offset)
	if err != nil {
		resp.Body.Close()
		return nil, err
	}
	var b io.ReadCloser = &body{ReadCloser: resp.Body, name: name, skip: offset - start}
	if offset+length < file.Size { // The last range is not cut short, so that the reader sees a body that is too long.
		b = struct {
			io.Reader
			io.Closer
		}{io.LimitReader(b, length), b}
	}
	if length < file.Size && resp.StatusCode == http.StatusOK {
		b = source.Unranged{ReadCloser: b}
	}
	return b, nil
}

// startOf checks that resp is of the pinned file, and returns where in it the body starts.
func startOf(name string, resp *http.Response, file source.File, offset int64) (int64, error) {
	how := "it is shorter"
	switch resp.StatusCode {
	case http.StatusOK, http.StatusPartialContent:
		how = change(file, resp)
	case http.StatusRequestedRangeNotSatisfiable:
	default:
		return 0, StatusFault(name, resp)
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
	name string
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
		err = networkFault(b.name, "", err)
	}
	return n, err
}

package yatai

import (
	"context"
	"net/http"
	"net/url"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source/web"
)

// download asks for the archive of one upload, in whichever way the server sends it.
func (s *origin) download(ctx context.Context, o object, upload, byteRange string) (*http.Response, error) {
	for again := false; ; again = true {
		signed, err := s.location(ctx, o, upload)
		if err != nil {
			return nil, err
		}
		req := web.Request{Name: o.uri, Method: http.MethodGet, URL: signed, Range: byteRange}
		if signed == nil {
			return s.call(ctx, req, o.path()+"/download")
		}
		resp, err := s.client.Do(ctx, req)
		if err != nil || !refused(resp.StatusCode) {
			return resp, err
		}
		web.Discard(resp)
		s.signed.CompareAndDelete(upload, signed)
		switch {
		case again && resp.StatusCode == http.StatusNotFound:
			return nil, fault.Permanent(fault.SourceNotFound, "Yatai knows %s, but its object store does not have it; push it again", o.uri)
		case again:
			return nil, fault.Permanent(fault.SourceDenied,
				"Yatai's object store answers %d to the URL that Yatai has just signed for %s; check Yatai's storage settings and its clock", resp.StatusCode, o.uri)
		}
	}
}

// refused is generous, since stores differ in how they refuse an old signature.
func refused(status int) bool {
	return status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests && status != http.StatusRequestedRangeNotSatisfiable
}

// location returns a signed URL, or nil where Yatai sends the archive itself.
func (s *origin) location(ctx context.Context, o object, upload string) (*url.URL, error) {
	select {
	case s.signing <- struct{}{}:
		defer func() { <-s.signing }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if known, ok := s.signed.Load(upload); ok {
		return known.(*url.URL), nil
	}
	rec, err := s.record(ctx, o)
	switch {
	case err != nil:
		return nil, err
	case rec.upload != upload:
		return nil, changed(o)
	case !rec.presigned():
		return nil, nil
	}
	if rec, err = s.ask(ctx, o, http.MethodPatch, o.path()+"/presign_download_url"); err != nil || rec.SignedURL == "" {
		return nil, err
	}
	signed, err := url.Parse(rec.SignedURL)
	if err != nil || signed.Scheme != "http" && signed.Scheme != "https" || signed.Hostname() == "" {
		return nil, fault.Permanent(fault.InvalidSource, "what Yatai signed for %s is no HTTP URL; check its storage settings", o.uri)
	}
	s.signed.Store(upload, signed)
	return signed, nil
}

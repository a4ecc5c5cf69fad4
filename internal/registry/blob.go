package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry/verify"
)

// errNoBlob is for callers to word, since they know what the blob was.
var errNoBlob = errors.New("no such blob")

type readCloser struct {
	io.Reader
	io.Closer
}

// statBlob asks with push access, since it always precedes a write.
func (r repository) statBlob(ctx context.Context, digest string) (size int64, ok bool, err error) {
	a, err := r.call(ctx, request{method: http.MethodHead, path: "blobs/" + digest, write: true}, http.StatusOK, http.StatusNotFound)
	return a.size, a.status == http.StatusOK, err
}

// openBlob reads at most length bytes from offset; a negative length reads the whole blob.
func (r repository) openBlob(ctx context.Context, digest string, offset, length int64) (io.ReadCloser, error) {
	req := request{method: http.MethodGet, path: "blobs/" + digest}
	if length >= 0 {
		req.header = http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)}}
	}
	resp, err := r.do(ctx, req, http.StatusOK, http.StatusPartialContent, http.StatusNotFound, http.StatusRequestedRangeNotSatisfiable)
	if err != nil {
		return nil, err
	}
	body := classifiedBody{resp.Body, ctx, r}
	switch resp.StatusCode {
	case http.StatusNotFound:
		err = errNoBlob
	case http.StatusRequestedRangeNotSatisfiable:
		err = io.EOF
	case http.StatusOK:
		// The registry ignored the range.
		_, err = io.CopyN(io.Discard, body, offset)
	case http.StatusPartialContent:
		if !strings.HasPrefix(resp.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", offset)) {
			err = fault.Transient(r.outage, "the registry %s sent another range of %s than was asked for", r.name.RegistryStr(), digest)
		}
	}
	if err != nil {
		resp.Body.Close()
		if errors.Is(err, io.EOF) {
			return http.NoBody, nil
		}
		return nil, err
	}
	if length < 0 {
		return body, nil
	}
	return readCloser{io.LimitReader(body, length), body}, nil
}

// upload is a blob to be written.
type upload struct {
	digest string
	size   int64
	open   func() (io.ReadCloser, error)
	// mountFrom is the path of a repository, in the same registry, that may have it.
	mountFrom string
}

func bytesUpload(data []byte) upload {
	return upload{digest: verify.Digest(data), size: int64(len(data)), open: func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(data)), nil
	}}
}

// ensureBlob writes a blob unless the repository has it.
func (r repository) ensureBlob(ctx context.Context, u upload) error {
	if _, ok, err := r.statBlob(ctx, u.digest); ok || err != nil {
		return err
	}
	return r.putBlob(ctx, u)
}

// putBlob sends the whole blob in one request, the one form that every registry takes.
func (r repository) putBlob(ctx context.Context, u upload) error {
	start := request{method: http.MethodPost, path: "blobs/uploads/", write: true}
	if u.mountFrom != "" {
		mount := start
		mount.mountFrom = u.mountFrom
		mount.path += "?" + url.Values{"mount": {u.digest}, "from": {u.mountFrom}}.Encode()
		// A registry that cannot mount either starts an upload or refuses.
		if a, err := r.call(ctx, mount, http.StatusCreated, http.StatusAccepted); err == nil {
			if a.status == http.StatusCreated {
				return nil
			}
			return r.finishUpload(ctx, a.location, u)
		}
	}
	a, err := r.call(ctx, start, http.StatusAccepted)
	if err != nil {
		return err
	}
	return r.finishUpload(ctx, a.location, u)
}

func (r repository) finishUpload(ctx context.Context, location string, u upload) error {
	if location == "" {
		return fault.Transient(r.outage, "the registry %s did not say where to upload", r.name.RegistryStr())
	}
	err := r.sendBlob(ctx, location, u)
	if err == nil {
		return nil
	}
	r.abandon(ctx, location)
	if errors.Is(err, verify.ErrMismatch) {
		if _, classified := errors.AsType[*fault.Error](err); !classified {
			return fault.Permanent(fault.ChecksumMismatch, "the blob %s was refused: %w", u.digest, err)
		}
	}
	return err
}

// abandon is best effort: registries also expire unfinished uploads.
func (r repository) abandon(ctx context.Context, location string) {
	if ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, _ = r.call(ctx, request{method: http.MethodDelete, url: location, write: true}, http.StatusNoContent, http.StatusNotFound)
}

func (r repository) sendBlob(ctx context.Context, location string, u upload) error {
	content, err := u.open()
	if err != nil {
		return err
	}
	defer content.Close()
	separator := "?"
	if strings.Contains(location, "?") {
		separator = "&"
	}
	body := &blamedReader{r: verify.NewReader(content, u.size, u.digest)}
	put := request{
		method: http.MethodPut, url: location + separator + "digest=" + url.QueryEscape(u.digest), write: true,
		header: http.Header{"Content-Type": {"application/octet-stream"}},
	}
	if u.size > 0 {
		put.stream, put.size = body, u.size
	} else if _, err := io.ReadAll(body); err != nil {
		return err
	}
	_, err = r.call(ctx, put, http.StatusCreated)
	if cause := body.err.Load(); cause != nil {
		return *cause
	}
	return err
}

// blamedReader remembers its own failure, which would otherwise pass for the registry's.
type blamedReader struct {
	r   io.Reader
	err atomic.Pointer[error]
}

func (b *blamedReader) Read(p []byte) (int, error) {
	n, err := b.r.Read(p)
	if err != nil && err != io.EOF {
		cause := err
		b.err.Store(&cause)
	}
	return n, err
}

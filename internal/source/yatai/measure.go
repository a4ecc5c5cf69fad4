package yatai

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry/verify"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/web"
)

const (
	measuredPrefix = "read:"
	maxMeasured    = 4096
	// maxArchiveBytes ends a stream that has no end.
	maxArchiveBytes = 4 << 40
	tarBlock        = 512
)

// measured spares a process a second download just to learn a size. It is asked only
// after Yatai has shown the upload to the caller, so it tells no one anything new.
var measured measurements

type measurements struct {
	mu    sync.Mutex
	files map[string]source.File
}

func (m *measurements) get(upload string) (source.File, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	file, ok := m.files[upload]
	return file, ok
}

func (m *measurements) put(upload string, file source.File) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.files == nil || len(m.files) >= maxMeasured {
		m.files = map[string]source.File{}
	}
	m.files[upload] = file
}

func (m *measurements) forget(upload string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.files, upload)
}

// measure reads an archive whose size is not given. Its hash goes into the version and
// is no checksum, since it shows only that two downloads agree, not what was uploaded.
func measure(ctx context.Context, o object, rec record, resp *http.Response) (source.File, error) {
	sum, ends := sha256.New(), &ends{}
	size, err := io.Copy(io.MultiWriter(sum, ends), io.LimitReader(web.Impatient(resp.Body, patience), maxArchiveBytes))
	switch {
	case ctx.Err() != nil:
		return source.File{}, context.Cause(ctx)
	case size == maxArchiveBytes:
		return source.File{}, fault.Permanent(fault.LimitExceeded, "%s gives no length and has not ended after 4 TiB", o.uri)
	// A proxy that loses its own origin may still end its answer in good order.
	case err != nil || size == 0 || ends.cutTar():
		return source.File{}, fault.Transient(fault.SourceUnavailable, "the download of %s broke off after %d bytes", o.uri, size)
	}
	file := source.File{Size: size, Version: fmt.Sprintf("%ssha256:%x", measuredPrefix, sum.Sum(nil)), Checksum: web.Describe(resp).Checksum}
	if rec.UploadFinishedAt != "" && ends.isTar() {
		measured.put(rec.upload, file)
	}
	return file, nil
}

// ends keeps the first block of what is written, and the last two.
type ends struct{ head, tail []byte }

func (e *ends) Write(p []byte) (int, error) {
	e.head = append(e.head, p[:min(len(p), tarBlock-len(e.head))]...)
	e.tail = append(e.tail, p[max(len(p)-2*tarBlock, 0):]...)
	e.tail = e.tail[max(len(e.tail)-2*tarBlock, 0):]
	return len(p), nil
}

func (e *ends) isTar() bool { return len(e.head) == tarBlock && string(e.head[257:262]) == "ustar" }

func (e *ends) cutTar() bool { return e.isTar() && !bytes.Equal(e.tail, make([]byte, 2*tarBlock)) }

// asMeasured holds a whole archive to what was measured.
func asMeasured(body io.ReadCloser, o object, upload string, size int64, sum string) io.ReadCloser {
	return &checked{Closer: body, body: verify.NewReader(body, size, sum), left: size, object: o, upload: upload}
}

type checked struct {
	io.Closer
	body   io.Reader
	left   int64
	object object
	upload string
}

func (c *checked) Read(p []byte) (int, error) {
	n, err := c.body.Read(p)
	if !errors.Is(err, verify.ErrMismatch) {
		c.left -= int64(n)
		return n, err
	}
	if c.left > int64(len(p)) {
		return 0, fault.Transient(fault.SourceUnavailable, "the download of %s broke off", c.object.uri)
	}
	measured.forget(c.upload)
	return 0, changed(c.object)
}

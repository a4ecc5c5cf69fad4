package registry

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-ml/slipway/internal/fault"
)

// errAnswered ends the writing of an upload that the registry has stopped reading.
var errAnswered = errors.New("it answered before the upload had ended")

// HasBlob reports whether a repository that this client may write has a blob. If it does not, the blob
// is mounted from the repository elsewhere where that is possible. Only a 404 means no.
func (c *Client) HasBlob(ctx context.Context, repositoryName string, digest v1.Hash, elsewhere string) (bool, error) {
	repo, err := c.writable(repositoryName)
	if err != nil {
		return false, err
	}
	from := c.mountSource(repo, elsewhere)
	if _, ok, err := repo.statBlob(ctx, digest.String()); ok || err != nil || elsewhere == repositoryName || from == "" {
		return ok, err
	}
	err = repo.putBlob(ctx, upload{digest: digest.String(), mountFrom: from, open: func() (io.ReadCloser, error) { return nil, errNoBlob }})
	if errors.Is(err, errNoBlob) {
		return false, nil
	}
	return err == nil, err
}

// StreamBlob sends what write gives it while hashing that, and commits the blob only if write
// succeeds. The bytes go in one request of no stated length, as Docker sends them, so every registry takes it.
func (c *Client) StreamBlob(ctx context.Context, repositoryName string, write func(io.Writer) error) (v1.Hash, int64, error) {
	repo, err := c.writable(repositoryName)
	if err != nil {
		return v1.Hash{}, 0, err
	}
	started, err := repo.call(ctx, request{method: http.MethodPost, path: "blobs/uploads/", write: true}, http.StatusAccepted)
	if err != nil {
		return v1.Hash{}, 0, err
	}
	if started.location == "" {
		return v1.Hash{}, 0, fault.Transient(repo.outage, "the registry %s did not say where to upload", repo.name.RegistryStr())
	}
	s := &blobStream{repo: repo, location: started.location}
	if err = s.send(ctx, write); err == nil {
		err = s.commit(ctx)
	}
	if err != nil {
		s.abandon(ctx)
		return v1.Hash{}, 0, err
	}
	return s.digest, s.size, nil
}

// blobStream is one upload whose digest is not known beforehand.
type blobStream struct {
	repo     repository
	location string
	digest   v1.Hash
	size     int64
}

func (s *blobStream) send(ctx context.Context, write func(io.Writer) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	body := newStreamBody(ctx)
	answered := make(chan error, 1)
	go func() {
		a, err := s.repo.call(ctx, request{
			method: http.MethodPatch, url: s.location, write: true, stream: body, size: -1,
			header: http.Header{"Content-Type": {"application/octet-stream"}},
		}, http.StatusAccepted, http.StatusCreated, http.StatusNoContent) // ECR answers 201.
		s.location = cmp.Or(a.location, s.location)
		// If the writing is not over, this is what it fails with.
		cancel(cmp.Or[error](err, s.repo.classify(errAnswered)))
		answered <- err
	}()
	stalled := time.AfterFunc(idleTimeout, func() { cancel(s.repo.classify(errIdle)) })
	stalled.Stop()

	sum := sha256.New()
	err := write(writerFunc(func(p []byte) (int, error) {
		sum.Write(p)
		s.size += int64(len(p))
		stalled.Reset(idleTimeout)
		defer stalled.Stop() // A slow origin is not the registry's fault.
		return body.Write(p)
	}))
	if err != nil {
		cancel(err)
	} else {
		body.end()
	}
	s.digest = v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum.Sum(nil))}
	return cmp.Or(err, <-answered)
}

func (s *blobStream) commit(ctx context.Context) error {
	separator := "?"
	if strings.Contains(s.location, "?") {
		separator = "&"
	}
	_, err := s.repo.call(ctx, request{
		method: http.MethodPut, url: s.location + separator + "digest=" + url.QueryEscape(s.digest.String()), write: true,
	}, http.StatusCreated)
	if err != nil {
		// A repeat finds no upload if only the first answer was lost.
		if _, ok, _ := s.repo.statBlob(ctx, s.digest.String()); ok {
			return nil
		}
	}
	return err
}

// abandon frees what was sent, which may be gigabytes. It is best effort: registries also expire uploads.
func (s *blobStream) abandon(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	// Some take only a location that says how far the upload got.
	status, _ := s.repo.call(ctx, request{method: http.MethodGet, url: s.location, write: true}, http.StatusNoContent, http.StatusNotFound)
	_, _ = s.repo.call(ctx, request{method: http.MethodDelete, url: cmp.Or(status.location, s.location), write: true}, http.StatusNoContent, http.StatusNotFound)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

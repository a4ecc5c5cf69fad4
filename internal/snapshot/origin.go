package snapshot

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/upload"
	"github.com/slipway-ml/slipway/pkg/spec"
)

type Origin struct {
	Source      source.Source
	Transport   *http.Transport
	Credentials source.Credentials
	Limits      config.Limits
	IdleTimeout time.Duration
	FileRoots   []string
	Whole       bool
	Keep        []string
	Log         func(string)
	Progress    func(done, total int64)
}

type Version struct {
	ID, Commit string
	Listing    source.Listing
}

func (o Origin) For(b *spec.Build) Origin { return o }
func IsGit(uri string) bool               { return false }
func PinnedURI(uri, commit string) string { return uri }
func (o Origin) Pin(ctx context.Context, uri string) (Version, error) {
	return Version{}, errors.ErrUnsupported
}
func (o Origin) Fetch(ctx context.Context, uri string, v Version) (*upload.Bundle, error) {
	return nil, errors.ErrUnsupported
}

package oci

import (
	"context"
	"io"
	"regexp"
	"sync"

	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/uploaded"
)

// uploadURI matches what [UploadURI] writes. The tag is the listing's digest, so a manifest's adds nothing.
var uploadURI = regexp.MustCompile(`^(.+):listing-([0-9a-f]{64})(@sha256:[0-9a-f]{64})?$`)

// uploads reads the artifact repositories of any installation.
type uploads struct {
	reader *registry.Reader
	// sources has one for each repository, since they cache the blobs that small files share.
	sources sync.Map
}

// upload is one of those, as its own repository's source names it.
type upload struct {
	src source.Source
	uri string
}

// find returns nil for the URI of anything else.
func (u *uploads) find(uri string) (*upload, error) {
	parts := uploadURI.FindStringSubmatch(reference(uri))
	if parts == nil {
		return nil, nil
	}
	src, ok := u.sources.Load(parts[1])
	if !ok {
		artifacts, err := u.reader.Artifacts(parts[1])
		if err != nil {
			return nil, explain(uri, err)
		}
		src, _ = u.sources.LoadOrStore(parts[1], uploaded.New(artifacts))
	}
	return &upload{src.(source.Source), "upload://sha256:" + parts[2]}, nil
}

func (u *upload) resolve(ctx context.Context, uri string) (source.Listing, error) {
	listing, err := u.src.Resolve(ctx, u.uri)
	// Blobs are named by their content, so nothing overwrites them.
	for i := range listing.Files {
		listing.Files[i].Retained = true
	}
	return listing, explain(uri, err)
}

func (u *upload) open(ctx context.Context, uri string, file source.File, offset, length int64) (io.ReadCloser, error) {
	body, err := u.src.Open(ctx, u.uri, file, offset, length)
	return body, explain(uri, err)
}

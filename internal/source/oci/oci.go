// Package oci reads oci:// URIs: images that keep a model under /models, CNCF ModelPack artifacts, and Slipway's uploads.
package oci

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/web"
)

type images struct {
	reader  *registry.Reader
	uploads *uploads
}

// New returns the source of oci:// URIs. What lies under the address of
// platform, which may be nil, is read through it as the namespace.
func New(transport *http.Transport, credentials source.Credentials, platform *registry.Client, namespace string) source.Source {
	if platform == nil {
		platform = podPlatform(credentials)
	}
	reader := &registry.Reader{
		Platform: platform, Namespace: namespace,
		Transport:  transport,
		Keychain:   keychain{credentials},
		Identity:   credentials,
		MayBePlain: func(host string) bool { return mayBePlain(credentials, host) },
		LoginHint:  "check the name, or " + credentials.Advice("a Docker config (.dockerconfigjson or "+source.DockerConfigJSON+")"),
		PlainHint:  "to allow that, set " + PlainHTTPVariable + " to its host among the credentials",
	}
	return images{reader, &uploads{reader: reader}}
}

func (s images) Resolve(ctx context.Context, uri string) (source.Listing, error) {
	if upload, err := s.uploads.find(uri); err != nil {
		return source.Listing{}, err
	} else if upload != nil {
		return upload.resolve(ctx, uri)
	}
	m, err := s.reader.Manifest(ctx, reference(uri))
	if err != nil {
		return source.Listing{}, explain(uri, err)
	}
	listing, err := list(m)
	if err != nil {
		return source.Listing{}, explain(uri, err)
	}
	return listing, nil
}

// Open finds a blob by the file's checksum, so a tag that has moved does not matter.
func (s images) Open(ctx context.Context, uri string, file source.File, offset, length int64) (io.ReadCloser, error) {
	if length == 0 {
		return http.NoBody, nil
	}
	if upload, err := s.uploads.find(uri); err != nil {
		return nil, err
	} else if upload != nil {
		return upload.open(ctx, uri, file, offset, length)
	}
	resp, err := s.reader.GetBlob(ctx, reference(uri), file.Checksum, web.Range(file, offset, length)) //nolint:bodyclose // Body takes it over.
	if err != nil {
		return nil, explain(uri, err)
	}
	return web.Body(uri, resp, file, offset, length)
}

func reference(uri string) string {
	_, ref, _ := strings.Cut(uri, "://")
	return ref
}

// explain names the URI, and gives a registry's failure the reason that it has for a model.
func explain(uri string, err error) error {
	f, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return err
	}
	if f.Reason == fault.InvalidDocument {
		// The registry's words would quote a query, which may be signed.
		return fault.Permanent(fault.InvalidSource,
			"%s is not an image reference; write oci://HOST/NAME[:TAG][@sha256:HEX], with the name in lower case and no login", source.Redact(uri))
	}
	named := fault.Of(fmt.Errorf("%s: %w", uri, err))
	switch f.Reason {
	case fault.ImageNotFound:
		named.Reason = fault.SourceNotFound
	case fault.RegistryDenied:
		named.Reason = fault.SourceDenied
	case fault.InvalidImage:
		named.Reason = fault.InvalidSource
	}
	return named
}

package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry/verify"
)

const maxConfigBytes = 8 << 20

// Image reads the manifest and config of an image that Pin returned. Its layers
// are read on demand under ctx, checked against their digests, with classified errors.
func (c *Client) Image(ctx context.Context, namespace, pinnedRef string) (v1.Image, error) {
	repo, id, err := c.locate(namespace, pinnedRef)
	if err != nil {
		return nil, err
	}
	m, err := repo.getManifest(ctx, id)
	if err != nil {
		return nil, err
	}
	config, _, err := repo.getConfig(ctx, m)
	if err != nil {
		return nil, err
	}
	return partial.CompressedToImage(&remoteImage{ctx, repo, m, config})
}

// User returns the user that the config of an image names, as USER[:GROUP], or "".
func (c *Client) User(ctx context.Context, namespace, pinnedRef string) (string, error) {
	image, err := c.Image(ctx, namespace, pinnedRef)
	if err != nil {
		return "", err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return "", err
	}
	const most = 256 // it goes into the record
	if len(config.Config.User) > most {
		return "", fault.Permanent(fault.InvalidImage, "the image %s names a user of more than %d bytes; correct its USER", pinnedRef, most)
	}
	return config.Config.User, nil
}

// getConfig also checks that the manifest is that of a container image.
func (r repository) getConfig(ctx context.Context, m manifest) ([]byte, *v1.ConfigFile, error) {
	if !m.mediaType.IsImage() || !m.Config.MediaType.IsConfig() {
		return nil, nil, r.invalid(m.digest, "it is an index or another kind of artifact")
	}
	if m.Config.Size > maxConfigBytes {
		return nil, nil, r.invalid(m.digest, "its config is larger than 8 MiB")
	}
	body, err := remoteBlob{ctx, r, m.Config}.Compressed()
	if err != nil {
		return nil, nil, err
	}
	defer body.Close()
	raw, err := io.ReadAll(body)
	if err != nil {
		return nil, nil, err
	}
	config, err := v1.ParseConfigFile(bytes.NewReader(raw))
	if err != nil || len(config.RootFS.DiffIDs) != len(m.Layers) {
		return nil, nil, r.invalid(m.digest, "its config is malformed or does not list its layers")
	}
	return raw, config, nil
}

// remoteImage holds a context because v1.Image's methods take none.
type remoteImage struct {
	ctx      context.Context
	repo     repository
	manifest manifest
	config   []byte
}

func (i *remoteImage) MediaType() (types.MediaType, error) { return i.manifest.mediaType, nil }
func (i *remoteImage) RawManifest() ([]byte, error)        { return i.manifest.raw, nil }
func (i *remoteImage) RawConfigFile() ([]byte, error)      { return i.config, nil }

func (i *remoteImage) LayerByDigest(digest v1.Hash) (partial.CompressedLayer, error) {
	for _, desc := range append([]v1.Descriptor{i.manifest.Config}, i.manifest.Layers...) {
		if desc.Digest == digest {
			return remoteBlob{i.ctx, i.repo, desc}, nil
		}
	}
	return nil, fmt.Errorf("%s has no layer %s", i.repo.reference(i.manifest.digest), digest)
}

type remoteBlob struct {
	ctx  context.Context
	repo repository
	desc v1.Descriptor
}

func (b remoteBlob) Digest() (v1.Hash, error)            { return b.desc.Digest, nil }
func (b remoteBlob) Size() (int64, error)                { return b.desc.Size, nil }
func (b remoteBlob) MediaType() (types.MediaType, error) { return b.desc.MediaType, nil }

func (b remoteBlob) Compressed() (io.ReadCloser, error) {
	digest := b.desc.Digest.String()
	body, err := b.repo.openBlob(b.ctx, digest, 0, -1)
	if errors.Is(err, errNoBlob) {
		return nil, fault.Permanent(fault.ImageNotFound, "%s lacks the blob %s: push the image again", b.repo.name, digest)
	}
	if err != nil {
		return nil, err
	}
	return readCloser{checkedBlob{verify.NewReader(body, b.desc.Size, digest), b.repo}, body}, nil
}

type checkedBlob struct {
	r    *verify.Reader
	repo repository
}

func (c checkedBlob) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if errors.Is(err, verify.ErrMismatch) {
		err = fault.Permanent(fault.ChecksumMismatch, "a blob of %s is damaged (%w): push the image again", c.repo.name, err)
	}
	return n, err
}

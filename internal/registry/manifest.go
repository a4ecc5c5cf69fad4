package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry/verify"
)

// maxManifestBytes is the most that every registry takes.
const maxManifestBytes = 4 << 20

const manifestTypes = types.OCIManifestSchema1 + "," + types.OCIImageIndex + "," +
	types.DockerManifestSchema2 + "," + types.DockerManifestList

// manifest is an image's manifest or an index of them.
type manifest struct {
	raw       []byte
	mediaType types.MediaType
	digest    string

	ArtifactType string          `json:"artifactType"`
	Config       v1.Descriptor   `json:"config"`
	Layers       []v1.Descriptor `json:"layers"`
	Manifests    []v1.Descriptor `json:"manifests"`
}

func manifestRequest(method, id string) request {
	return request{method: method, path: "manifests/" + id, header: http.Header{"Accept": {string(manifestTypes)}}}
}

func isDigest(id string) bool { return strings.Contains(id, ":") }

// reference spells a tag or digest of this repository in full, as nodes pull it.
func (r repository) reference(id string) string {
	if isDigest(id) {
		return cmp.Or(r.pulledAs, r.name.Name()) + "@" + id
	}
	return cmp.Or(r.pulledAs, r.name.Name()) + ":" + id
}

func (r repository) hasManifest(ctx context.Context, id string) (bool, error) {
	a, err := r.call(ctx, manifestRequest(http.MethodHead, id), http.StatusOK, http.StatusNotFound)
	return a.status == http.StatusOK, err
}

// hasWritten asks with push access, without which some registries refuse to speak of a repository that is yet to be made.
func (r repository) hasWritten(ctx context.Context, id string) (bool, error) {
	req := manifestRequest(http.MethodHead, id)
	req.write = true
	a, err := r.call(ctx, req, http.StatusOK, http.StatusNotFound)
	return a.status == http.StatusOK, err
}

func (r repository) getManifest(ctx context.Context, id string) (manifest, error) {
	resp, err := r.do(ctx, manifestRequest(http.MethodGet, id), http.StatusOK, http.StatusNotFound)
	if err != nil {
		return manifest{}, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNotFound {
		return manifest{}, fault.Permanent(fault.ImageNotFound, "the image %s was not found: check the name, and that it was pushed", r.reference(id))
	}
	raw, err := io.ReadAll(io.LimitReader(classifiedBody{resp.Body, ctx, r}, maxManifestBytes+1))
	if err != nil {
		return manifest{}, err
	}
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	m := manifest{raw: raw, mediaType: types.MediaType(mediaType), digest: verify.Digest(raw)}
	if len(raw) > maxManifestBytes || !m.mediaType.IsImage() && !m.mediaType.IsIndex() || json.Unmarshal(raw, &m) != nil {
		return manifest{}, r.invalid(id, "it has no OCI or Docker schema 2 manifest of at most 4 MiB")
	}
	if isDigest(id) {
		if _, err := io.Copy(io.Discard, verify.NewReader(bytes.NewReader(raw), int64(len(raw)), id)); err != nil {
			return manifest{}, fault.Permanent(fault.ChecksumMismatch, "the manifest of %s is wrong: %w", r.reference(id), err)
		}
		m.digest = id
	}
	return m, nil
}

func (r repository) invalid(id, why string) error {
	return fault.Permanent(fault.InvalidImage, "%s is not a usable image: %s", r.reference(id), why)
}

// holds reports whether both the tag and the manifest that belongs under it are there.
func (r repository) holds(ctx context.Context, tag string, raw []byte) (bool, error) {
	if ok, err := r.hasWritten(ctx, tag); !ok {
		return false, err
	}
	return r.hasWritten(ctx, verify.Digest(raw))
}

// putManifest writes a manifest under a tag that its content determines.
func (r repository) putManifest(ctx context.Context, tag string, mediaType types.MediaType, raw []byte) error {
	_, err := r.call(ctx, request{
		method: http.MethodPut, path: "manifests/" + tag, write: true, data: raw,
		header: http.Header{"Content-Type": {string(mediaType)}},
	}, http.StatusCreated, http.StatusOK, http.StatusAccepted)
	if err != nil {
		// Where tags are immutable, the second of two writers is refused.
		if ok, _ := r.holds(ctx, tag, raw); ok {
			return nil
		}
	}
	return err
}

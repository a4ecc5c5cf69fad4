package registry

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

// Reader reads manifests and blobs of any kind for one party, with that party's
// own logins. It is safe for concurrent use once its fields are set.
type Reader struct {
	// Platform, if set, says what Namespace may read, and reads what lies under its address.
	Platform  *Client
	Namespace string

	// The rest is for every other registry.
	Transport http.RoundTripper
	Keychain  authn.Keychain
	// Identity, if ambient, logs in to a cloud's registry for which Keychain has nothing.
	Identity source.Credentials
	// MayBePlain reports whether a HOST[:PORT] that has no TLS may be read without.
	MayBePlain func(host string) bool
	// LoginHint and PlainHint say what to do about a refusal, and about a registry without TLS.
	LoginHint, PlainHint string

	once     sync.Once
	endpoint *endpoint
}

// Manifest is that of one image or artifact.
type Manifest struct {
	Digest       string
	ArtifactType string
	Config       v1.Descriptor
	Layers       []v1.Descriptor
}

func (r *Reader) locate(reference string) (repository, string, error) {
	ref, err := parseReference(reference)
	if err != nil {
		return repository{}, "", err
	}
	if r.Platform != nil {
		if repo, id, err := r.Platform.locate(r.Namespace, reference); err != nil || r.Platform.Owns(reference) {
			return repo, id, err
		}
	}
	r.once.Do(func() {
		r.endpoint = &endpoint{
			reach:      func(registry name.Registry) http.RoundTripper { return secure(r.Transport, registry, r.MayBePlain) },
			mayBePlain: r.MayBePlain,
			logins: func(ctx context.Context, repo name.Repository) (authn.Authenticator, error) {
				return authn.Resolve(ctx, r.Keychain, repo)
			},
			outage: fault.SourceUnavailable, loginHint: r.LoginHint, plainHint: r.PlainHint, callerRetries: true,
		}
		if r.Identity.Ambient {
			r.endpoint.identity = identitiesOf(r.Identity, r.endpoint.reach)
		}
	})
	return repository{endpoint: r.endpoint, name: ref.Context()}, ref.Identifier(), nil
}

// Artifacts reaches the artifact repository of any installation, for reading.
func (r *Reader) Artifacts(repositoryName string) (*Artifacts, error) {
	repo, _, err := r.locate(repositoryName)
	return &Artifacts{name: repositoryName, repo: repo}, err
}

// Manifest reads what a reference names. Of an index it takes the entry for
// Linux on this machine's architecture, or else the only one.
func (r *Reader) Manifest(ctx context.Context, reference string) (Manifest, error) {
	repo, id, err := r.locate(reference)
	if err != nil {
		return Manifest{}, err
	}
	want, err := ParsePlatform("")
	if err != nil {
		return Manifest{}, err
	}
	for range maxIndexDepth {
		m, err := repo.getManifest(ctx, id)
		if err != nil {
			return Manifest{}, err
		}
		if !m.mediaType.IsIndex() {
			return Manifest{Digest: m.digest, ArtifactType: m.ArtifactType, Config: m.Config, Layers: m.Layers}, nil
		}
		entries := slices.DeleteFunc(m.Manifests, func(entry v1.Descriptor) bool {
			return entry.Annotations["vnd.docker.reference.type"] == "attestation-manifest"
		})
		child, others := choose(entries, want)
		if len(entries) == 1 {
			child = entries[0].Digest.String()
		}
		if child == "" {
			return Manifest{}, wrongPlatform(reference, want, others)
		}
		id = child
	}
	return Manifest{}, repo.invalid(id, "its indexes nest too deeply")
}

// GetBlob asks for a blob in the reference's repository; byteRange is a Range
// header, or empty. The answer is a 200, 206 or 416, which the caller checks.
func (r *Reader) GetBlob(ctx context.Context, reference, digest, byteRange string) (*http.Response, error) {
	repo, _, err := r.locate(reference)
	if err != nil {
		return nil, err
	}
	if _, err := v1.NewHash(digest); err != nil {
		return nil, fault.Permanent(fault.InvalidImage, "%.100q is not the digest of a blob", digest)
	}
	req := request{method: http.MethodGet, path: "blobs/" + digest, header: http.Header{"Accept-Encoding": {"identity"}}}
	if byteRange != "" {
		req.header.Set("Range", byteRange)
	}
	resp, err := repo.do(ctx, req, http.StatusOK, http.StatusPartialContent, http.StatusNotFound, http.StatusRequestedRangeNotSatisfiable)
	if err == nil && resp.StatusCode == http.StatusNotFound {
		resp.Body.Close()
		return nil, fault.Permanent(fault.ImageNotFound, "%s lacks the blob %s: push the image again", repo.name, digest)
	}
	return resp, err
}

package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-ml/slipway/internal/fault"
)

// Reader reads manifests and blobs of any kind for one party, with that party's
// own logins. It is safe for concurrent use once its fields are set.
type Reader struct {
	// Platform, if set, reads what lies under its address, as far as Namespace may.
	Platform  *Client
	Namespace string

	// The rest is for every other registry.
	Transport http.RoundTripper
	Keychain  authn.Keychain
	// MayBePlain reports whether a HOST[:PORT] that has no TLS may be read without.
	MayBePlain func(host string) bool
	// LoginHint and PlainHint say what to do about a refusal, and about a registry without TLS.
	LoginHint, PlainHint string

	endpoints sync.Map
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
		if _, _, own := r.Platform.ownRepository(ref.Context()); own {
			return r.Platform.locate(r.Namespace, reference)
		}
	}
	host := ref.Context().RegistryStr()
	e, ok := r.endpoints.Load(host)
	if !ok {
		transport := fixScheme(onlyTLS(r.Transport, host), ref.Context().Registry, false)
		if r.MayBePlain(host) {
			transport = preferTLS(r.Transport, host)
		}
		e, _ = r.endpoints.LoadOrStore(host, &endpoint{
			transport: transport, keychain: r.Keychain, outage: fault.SourceUnavailable,
			loginHint: r.LoginHint, plainHint: r.PlainHint, callerRetries: true,
		})
	}
	return repository{e.(*endpoint), ref.Context()}, ref.Identifier(), nil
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

// onlyTLS keeps a registry from sending its reader on to plain HTTP.
func onlyTLS(inner http.RoundTripper, host string) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if req.URL.Scheme != "https" {
			return nil, fault.Permanent(fault.InvalidImage, "the registry %s redirects from HTTPS to plain HTTP: serve its storage over TLS", host)
		}
		return inner.RoundTrip(req)
	})
}

// preferTLS learns a registry's scheme at each handshake. One that has TLS is
// never read without, even if its certificate is not trusted.
func preferTLS(inner http.RoundTripper, host string) http.RoundTripper {
	var plain atomic.Bool
	by := func(scheme string, req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.URL.Scheme = scheme
		return inner.RoundTrip(req)
	}
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		switch {
		case req.URL.Host != host:
			return inner.RoundTrip(req)
		case req.URL.Path != "/v2/" && plain.Load():
			return by("http", req)
		case req.URL.Path != "/v2/":
			return by("https", req)
		}
		resp, err := by("https", req)
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); err == nil || untrusted {
			plain.Store(false)
			return resp, err
		}
		// A server with TLS, whose handshake merely broke, answers plain HTTP with 400.
		if resp, plainErr := by("http", req); plainErr == nil {
			if resp.StatusCode != http.StatusBadRequest {
				plain.Store(true)
				return resp, nil
			}
			resp.Body.Close()
		}
		return nil, err
	})
}

package registry

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-ml/slipway/internal/fault"
)

const maxIndexDepth = 4

// ParsePlatform reads OS/ARCH[/VARIANT]. Empty means Linux on this machine's architecture.
func ParsePlatform(platform string) (v1.Platform, error) {
	p, err := v1.ParsePlatform(cmp.Or(platform, "linux/"+runtime.GOARCH))
	if err != nil || p.OS == "" || p.Architecture == "" {
		return v1.Platform{}, fault.Permanent(fault.InvalidDocument, "the platform %q is not OS/ARCH, such as linux/amd64", platform)
	}
	return *p, nil
}

// Pin returns REPOSITORY@DIGEST of the image's manifest for a platform.
func (c *Client) Pin(ctx context.Context, namespace, imageRef, platform string) (string, error) {
	repo, id, err := c.locate(namespace, imageRef)
	if err != nil {
		return "", err
	}
	want, err := ParsePlatform(platform)
	if err != nil {
		return "", err
	}
	for range maxIndexDepth {
		m, err := repo.getManifest(ctx, id)
		if err != nil {
			return "", err
		}
		if m.mediaType.IsIndex() {
			child, others := choose(m.Manifests, want)
			if child == "" {
				return "", wrongPlatform(imageRef, want, others)
			}
			id = child
			continue
		}
		_, config, err := repo.getConfig(ctx, m)
		if err != nil {
			return "", err
		}
		if have := config.Platform(); have != nil && !runsOn(*have, want) {
			return "", wrongPlatform(imageRef, want, []string{have.String()})
		}
		return repo.reference(m.digest), nil
	}
	return "", repo.invalid(id, "its indexes nest too deeply")
}

// choose returns the digest of the entry that suits best, if any, and the platforms that do not suit.
func choose(entries []v1.Descriptor, want v1.Platform) (digest string, others []string) {
	var near, unstated string
	for _, entry := range entries {
		switch have := entry.Platform; {
		case have == nil:
			unstated = cmp.Or(unstated, entry.Digest.String())
		case have.OS == "unknown":
			// An attestation, not an image.
		case !runsOn(*have, want):
			others = append(others, have.String())
		case have.Variant == want.Variant:
			return entry.Digest.String(), nil
		default:
			near = cmp.Or(near, entry.Digest.String())
		}
	}
	return cmp.Or(near, unstated), others
}

func runsOn(have, want v1.Platform) bool {
	return have.OS == want.OS && have.Architecture == want.Architecture &&
		(have.Variant == "" || want.Variant == "" || have.Variant == want.Variant)
}

func wrongPlatform(imageRef string, want v1.Platform, others []string) error {
	slices.Sort(others)
	return fault.Permanent(fault.InvalidImage, "the image %s has no manifest for %s (it has %s): use an image built for that platform",
		imageRef, want.String(), cmp.Or(strings.Join(slices.Compact(others), ", "), "none"))
}

// Digest returns REPOSITORY@DIGEST of what a tag names, which may be an index.
func (c *Client) Digest(ctx context.Context, namespace, imageRef string) (string, error) {
	repo, id, err := c.locate(namespace, imageRef)
	if err != nil {
		return "", err
	}
	m, err := repo.getManifest(ctx, id)
	if err != nil {
		return "", err
	}
	return repo.reference(m.digest), nil
}

// Exists reports whether an image is there. Only a 404 means no.
func (c *Client) Exists(ctx context.Context, namespace, pinnedRef string) (bool, error) {
	repo, id, err := c.locate(namespace, pinnedRef)
	if err != nil {
		return false, err
	}
	return repo.hasManifest(ctx, id)
}

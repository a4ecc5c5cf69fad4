package fetchpod

import (
	"cmp"
	"path"
	"strings"

	"github.com/slipway-ml/slipway/internal/multimodel/protocol"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const treesDir = "trees/"

// Listing returns the flag that has a fetch read exactly the pinned files.
func Listing(defaults revision.Defaults, from revision.Files) []string {
	return []string{"--listing", defaults.Artifacts + "@" + from.Listing}
}

// Checks returns the flags that have a fetch check and unpack a model. known is what an earlier stage found, if anything.
func Checks(m spec.Model, known revision.Model) (flags []string) {
	// A copy is unpacked, and checked against sha256, already.
	if m.SHA256 != "" && !known.Copied {
		flags = append(flags, "--sha256", m.SHA256)
	}
	if digest := cmp.Or(known.Digest, m.Digest); digest != "" {
		flags = append(flags, "--digest", digest)
	}
	if m.Unpack && !known.Copied {
		flags = append(flags, "--unpack")
	}
	return flags
}

// HostClaim is the store claim that a host's pods mount whole for their attached models, or "".
func HostClaim(rev *revision.Revision) string {
	if m := rev.Document.Spec.MultiModel; m == nil || protocol.TraitsOf(m.Protocol).Downloads {
		return ""
	}
	return rev.Defaults.StoreClaim
}

// TreePath is where the model with this digest lies in a store.
func TreePath(digest string) string { return treesDir + strings.TrimPrefix(digest, "sha256:") }

// TreeAt returns the digest of the model that holds a path of a store, if one does.
func TreeAt(subPath string) (digest string, ok bool) {
	rest, ok := strings.CutPrefix(path.Clean(subPath), treesDir)
	sum, _, _ := strings.Cut(rest, "/")
	digest = "sha256:" + sum
	return digest, ok && source.ValidChecksum(digest)
}

package transfer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/pkg/events"
)

// Request is one pinned model.
type Request struct {
	URI     string
	Listing source.Listing
	// SHA256, if set, is what the single file or archive must hash to, in hex.
	SHA256 string
	// Digest, if set, is what the model's digest must be.
	Digest string
	// Unpack makes the model the content of the single file, an archive.
	Unpack bool
}

// Result describes a model that was checked and put in place.
type Result struct {
	Digest string
	// Files and Bytes count the model, so what an archive unpacked to.
	Files int
	Bytes int64
	// Fetched counts the bytes that came from the origin this time.
	Fetched  int64
	Verified events.Verified
}

// Check reports what the listing alone proves wrong with a request.
func Check(req Request) error {
	files := req.Listing.Files
	if err := req.Listing.Validate(); err != nil {
		return err
	}
	for _, given := range []string{req.SHA256, req.Digest} {
		if given != "" && !source.ValidChecksum(normal(given)) {
			return fault.Permanent(fault.InvalidRequest, "%q is not a SHA-256, which is 64 hex digits", given)
		}
	}
	link := slices.IndexFunc(files, func(f source.File) bool { return f.Link != "" })
	switch {
	case len(files) == 0:
		return fault.Permanent(fault.SourceNotFound, "%s holds no files", req.name())
	case link >= 0:
		return fault.Permanent(fault.InvalidSource, "%s in %s is a link; a model holds only plain files", files[link].Path, req.name())
	case len(files) > 1 && req.SHA256 != "":
		return fault.Permanent(fault.InvalidSource, "sha256 is for a single file, and %s holds %d; give digest instead", req.name(), len(files))
	case len(files) > 1 && req.Unpack && req.Listing.Layers == nil:
		return req.notOneArchive(len(files))
	}
	if _, known := files[0].SHA256(); known && req.SHA256 != "" && files[0].Checksum != normal(req.SHA256) {
		return fault.Permanent(fault.ChecksumMismatch,
			"%s has %s, but the request expects %s; correct sha256 or the file", req.name(), files[0].Checksum, normal(req.SHA256))
	}
	if digest, known := req.Listing.ModelDigest(); known && !req.packed() {
		return req.checkDigest(digest)
	}
	return nil
}

func (r Request) notOneArchive(files int) error {
	return fault.Permanent(fault.InvalidSource, "unpack is for a single archive, and %s holds %d files; name the archive itself", r.name(), files)
}

// packed reports whether the model's files are inside the listing's, and so unknown until those are fetched.
func (r Request) packed() bool { return r.Unpack || r.Listing.Layers != nil }

// normal writes a user's SHA-256 as sha256:HEX, and leaves an empty one empty.
func normal(sum string) string {
	if sum == "" {
		return ""
	}
	return "sha256:" + strings.TrimPrefix(strings.ToLower(sum), "sha256:")
}

func (r Request) name() string { return source.Redact(r.URI) }

func (r Request) nameOf(f source.File) string {
	if len(r.Listing.Files) == 1 {
		return r.name()
	}
	return f.Path + " in " + r.name()
}

func (r Request) checkDigest(digest string) error {
	if r.Digest != "" && normal(r.Digest) != digest {
		return fault.Permanent(fault.ChecksumMismatch,
			"the model at %s has the digest %s, but the request expects %s; correct digest or the files", r.name(), digest, normal(r.Digest))
	}
	return nil
}

// checksums returns all that f's bytes must match: the origin's and the request's.
func (r Request) checksums(f source.File) []string {
	sums := slices.Compact([]string{f.Checksum, normal(r.SHA256)})
	return slices.DeleteFunc(sums, func(s string) bool { return s == "" })
}

// identified reports whether bytes of f that were read at another time can be trusted.
func (r Request) identified(f source.File) bool { return f.Exact() || r.SHA256 != "" }

// findable reports whether f may be looked up in a store. Different files can share
// a CRC or an MD5, so those only check bytes, and never stand for them.
func (r Request) findable(f source.File) bool {
	weak := f.Checksum == "" || strings.HasPrefix(f.Checksum, "crc") || strings.HasPrefix(f.Checksum, "md5")
	return !weak || f.Version != "" || r.SHA256 != ""
}

// key names an identified file, in the index and as a partial file.
func (r Request) key(f source.File) store.Key {
	// The same content is one transfer, wherever it comes from.
	if _, known := f.SHA256(); known {
		return store.NewKey("content", f.Checksum)
	}
	pin := f.Version + " " + f.Checksum
	if f.Version == "" {
		pin += normal(r.SHA256)
	}
	return store.NewKey("file", r.URI, f.Path, strconv.FormatInt(f.Size, 10), pin)
}

// modelKey names, in the index, the model that a packed request yields. It needs every file to be findable.
func (r Request) modelKey() (key store.Key, ok bool) {
	parts := []string{"model", strconv.FormatBool(r.Unpack), normal(r.SHA256)}
	if layers := r.Listing.Layers; layers != nil {
		parts = append(parts, fmt.Sprintf("%q", *layers))
	}
	for _, f := range r.Listing.Files {
		if !r.findable(f) {
			return "", false
		}
		parts = append(parts, string(r.key(f)))
		if r.Listing.Layers != nil { // An archive's own name leaves no trace.
			parts = append(parts, f.Path, strconv.FormatBool(f.Layer))
		}
	}
	return store.NewKey(parts...), true
}

func (r Request) verified() events.Verified {
	unchecked := slices.ContainsFunc(r.Listing.Files, func(f source.File) bool { return len(r.checksums(f)) == 0 })
	if unchecked && r.Digest == "" {
		return events.VerifiedSize
	}
	return events.VerifiedChecksum
}

package source

import (
	"context"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
)

// Set is a Source that hands each URI to the source of its scheme.
type Set map[string]Source

// Resolve implements Source.
func (s Set) Resolve(ctx context.Context, uri string) (Listing, error) {
	src, err := s.sourceOf(uri)
	if err != nil {
		return Listing{}, err
	}
	return src.Resolve(ctx, uri)
}

// Open implements Source.
func (s Set) Open(ctx context.Context, uri string, file File, offset, length int64) (io.ReadCloser, error) {
	src, err := s.sourceOf(uri)
	if err != nil {
		return nil, err
	}
	return src.Open(ctx, uri, file, offset, length)
}

func (s Set) sourceOf(uri string) (Source, error) {
	scheme, _, ok := strings.Cut(uri, "://")
	if src := s[strings.ToLower(scheme)]; ok && src != nil {
		return src, nil
	}
	known := strings.Join(slices.Sorted(maps.Keys(s)), "://, ") + "://"
	return nil, fault.Permanent(fault.Unsupported, "%s has no scheme that Slipway reads; use one of %s", Redact(uri), known)
}

// Redact returns a URI as errors and logs may show it: without its user,
// password, query and fragment. It works on malformed ones too.
func Redact(uri string) string {
	scheme, rest, ok := strings.Cut(uri, "://")
	if !ok {
		scheme, rest = "", uri
	} else {
		scheme += "://"
	}
	if name, endpoint, ok := strings.Cut(rest, "@http"); ok && scheme == "hf://" && strings.Contains(endpoint, "://") {
		return Redact(scheme+name) + "@" + Redact("http"+endpoint)
	}
	// In hf://name@revision and oci://name@digest the @ follows no login, which would have a colon.
	if name, _, _ := strings.Cut(rest, "@"); (scheme == "hf://" || scheme == "oci://") && !strings.Contains(name, ":") {
		return withoutQuery(uri)
	}
	// Where a URI does not parse, an unescaped password may hold any character. After a malformed scheme, it passes for a path.
	if u, err := url.Parse(uri); err != nil || ok && !strings.EqualFold(u.Scheme+"://", scheme) {
		rest = rest[strings.LastIndex(rest, "@")+1:]
	} else if u.User != nil {
		authority := rest[:strings.IndexAny(rest+"/", "/?#")]
		rest = rest[strings.LastIndex(authority, "@")+1:]
	}
	return scheme + withoutQuery(rest)
}

func withoutQuery(text string) string { return text[:strings.IndexAny(text+"?", "?#")] }

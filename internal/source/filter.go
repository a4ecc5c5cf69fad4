package source

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/slipway-ml/slipway/internal/fault"
)

// Filter keeps the files that match a pattern of include (all, if it is empty)
// and none of exclude. A pattern that matches a directory matches all under
// it, and one without a slash matches a name at any depth.
func (l Listing) Filter(include, exclude []string) (Listing, error) {
	if len(include)+len(exclude) == 0 {
		return l, nil
	}
	for _, pattern := range slices.Concat(include, exclude) {
		if !doublestar.ValidatePattern(pattern) {
			return Listing{}, fault.Permanent(fault.InvalidSource, "%q is not a valid pattern for include or exclude", pattern)
		}
	}
	kept := Listing{Commit: l.Commit}
	if l.Layers != nil {
		kept.Layers = &Layers{Root: l.Layers.Root, Include: include, Exclude: exclude}
	}
	for _, f := range l.Files {
		if f.Layer || Keeps(include, exclude, f.Path) {
			kept.Files = append(kept.Files, f)
		}
	}
	if len(kept.Files) == 0 {
		var names []string
		for _, f := range l.Files[:min(len(l.Files), 5)] {
			names = append(names, f.Path)
		}
		return Listing{}, fault.Permanent(fault.SourceNotFound,
			"include %q and exclude %q match no file out of %d, such as %q; correct the patterns", include, exclude, len(l.Files), names)
	}
	return kept, nil
}

func matchesAny(patterns []string, file string) bool {
	for _, pattern := range patterns {
		pattern = strings.TrimSuffix(pattern, "/")
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		pattern = strings.TrimPrefix(strings.TrimPrefix(pattern, "./"), "/")
		for p := file; p != "." && p != "/"; p = path.Dir(p) {
			if doublestar.MatchUnvalidated(pattern, p) {
				return true
			}
		}
	}
	return false
}

// Keeps reports whether [Listing.Filter] would keep a path.
func Keeps(include, exclude []string, path string) bool {
	return (len(include) == 0 || matchesAny(include, path)) && !matchesAny(exclude, path)
}

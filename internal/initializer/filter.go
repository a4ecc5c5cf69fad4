package initializer

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

// filter holds KServe's patterns. The zero value keeps everything.
type filter struct{ allow, ignore []*regexp.Regexp }

func readFilter(c source.Credentials) (f filter, err error) {
	if f.allow, err = readPatterns(c, "STORAGE_ALLOW_PATTERNS"); err == nil {
		f.ignore, err = readPatterns(c, "STORAGE_IGNORE_PATTERNS")
	}
	return f, err
}

// readPatterns takes a JSON array, a JSON string, or else a list with commas.
func readPatterns(c source.Credentials, name string) ([]*regexp.Regexp, error) {
	text := c.Get(name)
	var patterns []string
	if json.Unmarshal([]byte(text), &patterns) != nil && json.Unmarshal([]byte("["+text+"]"), &patterns) != nil {
		patterns = strings.Split(text, ",")
	}
	var compiled []*regexp.Regexp
	for _, pattern := range patterns {
		if pattern = strings.TrimSpace(pattern); pattern == "" {
			continue
		}
		re, err := fnmatch(pattern)
		if err != nil {
			return nil, fault.Permanent(fault.InvalidRequest, "%q in %s is not a valid pattern", pattern, name)
		}
		compiled = append(compiled, re)
	}
	return compiled, nil
}

// wildcard matches what is special in a pattern. A [ that is never closed is not.
var wildcard = regexp.MustCompile(`(?s)\*|\?|\[(?:!.|[^!])[^\]]*\]`)

// fnmatch follows Python's, in which * and ? match a slash too. As on the Hub, a final slash takes all under it.
func fnmatch(pattern string) (*regexp.Regexp, error) {
	if strings.HasSuffix(pattern, "/") {
		pattern += "*"
	}
	expr, at := `(?s)^`, 0
	for _, span := range wildcard.FindAllStringIndex(pattern, -1) {
		expr += regexp.QuoteMeta(pattern[at:span[0]])
		switch token := pattern[span[0]:span[1]]; {
		case token == "*":
			expr += ".*"
		case token == "?":
			expr += "."
		case token[1] == '!':
			expr += "[^" + regexp.QuoteMeta(token[2:len(token)-1]) + "]"
		default:
			expr += "[" + regexp.QuoteMeta(token[1:len(token)-1]) + "]"
		}
		at = span[1]
	}
	return regexp.Compile(expr + regexp.QuoteMeta(pattern[at:]) + "$")
}

func (f filter) keeps(path string) bool {
	matches := func(re *regexp.Regexp) bool { return re.MatchString(path) }
	return (len(f.allow) == 0 || slices.ContainsFunc(f.allow, matches)) && !slices.ContainsFunc(f.ignore, matches)
}

func (f filter) apply(name string, listing source.Listing) (source.Listing, error) {
	all := len(listing.Files)
	listing.Files = slices.DeleteFunc(slices.Clone(listing.Files), func(file source.File) bool { return !file.Layer && !f.keeps(file.Path) })
	if len(listing.Files) == 0 {
		return source.Listing{}, fmt.Errorf("%s: %w", name, noneKept(all))
	}
	return listing, nil
}

func noneKept(all int) error {
	return fault.Permanent(fault.SourceNotFound, "STORAGE_ALLOW_PATTERNS and STORAGE_IGNORE_PATTERNS leave no file out of %d; correct them", all)
}

package upload_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/source"
)

// A scan skips whole directories, and must still keep just the files that Docker's matcher keeps when asked of each.
func FuzzDockerignore(f *testing.F) {
	for _, seed := range []string{"a\n!a/b/c\n", "*\n!**/c\n", "**/b\n!a/[a-c]/c\n# note\n", "/a/\n!?/d", "[", "a\n!a[/]b/c", "a\n!a[^x]d", "a\n!a\\/d"} {
		f.Add(seed)
	}
	names := []string{"a/b/c", "a/d", "b/c", "c"}
	tree := map[string]string{}
	for _, name := range names {
		tree[name] = name
	}
	dir := write(f, f.TempDir(), tree)
	f.Fuzz(func(t *testing.T, text string) {
		check(t, os.WriteFile(filepath.Join(dir, ".dockerignore"), []byte(text), 0o644))
		bundle, err := scan(dir, config.Limits{})
		if err != nil {
			return
		}
		patterns, err := ignorefile.ReadAll(strings.NewReader(text))
		check(t, err)
		for _, name := range names {
			ignored, err := patternmatcher.MatchesOrParentMatches(name, patterns)
			kept := slices.ContainsFunc(bundle.Listing.Files, func(f source.File) bool { return f.Path == name })
			if err == nil && kept == ignored {
				t.Errorf("with %q, %s is kept: %v", text, name, kept)
			}
		}
	})
}

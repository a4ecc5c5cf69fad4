package upload

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/slipway-ml/slipway/internal/fault"
)

// rules say what a context leaves out.
type rules struct {
	root string
	// leftOut holds absolute paths.
	leftOut map[string]bool
	// matcher is nil when there is no .dockerignore.
	matcher *patternmatcher.PatternMatcher
}

func loadRules(root string, leaveOut []string) (rules, error) {
	r := rules{root: root, leftOut: map[string]bool{}}
	for _, model := range leaveOut {
		// Both what a link points to and the link itself.
		if target, _, err := locate(model); err == nil {
			r.leftOut[target] = true
		}
		model = filepath.Clean(model)
		if parent, _, err := locate(filepath.Dir(model)); err == nil {
			r.leftOut[filepath.Join(parent, filepath.Base(model))] = true
		}
	}
	data, err := os.ReadFile(r.file())
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err != nil {
		return rules{}, unreadable(err)
	}
	patterns, err := ignorefile.ReadAll(bytes.NewReader(data))
	if err == nil {
		r.matcher, err = patternmatcher.New(patterns)
	}
	if err != nil {
		return rules{}, r.malformed(err)
	}
	return r, nil
}

func (r rules) file() string { return filepath.Join(r.root, ".dockerignore") }

func (r rules) malformed(err error) error {
	return fault.Permanent(fault.InvalidSource, "%s cannot be used: %w", r.file(), err)
}

// skips reports whether a file, or a directory with all that is in it, is left out.
func (r rules) skips(rel string, isDir bool) (bool, error) {
	hostPath := filepath.Join(r.root, rel)
	if r.leftOut[hostPath] {
		return true, nil
	}
	if r.matcher == nil {
		name := path.Base(rel)
		return name == ".git" || name == ".env" || name == "__pycache__" || isDir && isVirtualEnv(hostPath), nil
	}
	ignored, err := r.matcher.MatchesOrParentMatches(rel)
	if err != nil {
		return false, r.malformed(err)
	}
	return ignored && (!isDir || !r.mayKeepUnder(rel)), nil
}

func isVirtualEnv(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "pyvenv.cfg"))
	return err == nil
}

// mayKeepUnder reports whether a "!" line could bring back something in an ignored directory.
func (r rules) mayKeepUnder(dir string) bool {
	for _, pattern := range r.matcher.Patterns() {
		if pattern.Exclusion() && reachesUnder(pattern.String(), dir) {
			return true
		}
	}
	return false
}

func reachesUnder(pattern, dir string) bool {
	for dirPart := range strings.SplitSeq(dir, "/") {
		part, rest, more := strings.Cut(pattern, "/")
		if strings.Contains(part, "**") {
			return true
		}
		if ok, err := path.Match(part, dirPart); !more || !ok && err == nil {
			return false
		}
		pattern = rest
	}
	return true
}

package upload

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/slipway-ml/slipway/internal/fault"
)

const (
	ignoreFile     = ".dockerignore"
	maxIgnoreBytes = 1 << 20
)

// filter applies rules to one directory.
type filter struct {
	root string
	// leftOut holds absolute paths.
	leftOut map[string]bool
	whole   bool
	// spared holds the kept paths and the directories above them.
	spared map[string]bool
	// file is the ignore file, and matcher is nil when there is none.
	file    string
	matcher *patternmatcher.PatternMatcher
}

func (rules Rules) filter(root string) (filter, error) {
	r := filter{root: root, leftOut: map[string]bool{}, whole: rules.Whole, spared: map[string]bool{}}
	for _, model := range rules.LeaveOut {
		// Both what a link points to and the link itself.
		if target, _, err := locate(model); err == nil {
			r.leftOut[target] = true
		}
		model = filepath.Clean(model)
		if parent, _, err := locate(filepath.Dir(model)); err == nil {
			r.leftOut[filepath.Join(parent, filepath.Base(model))] = true
		}
	}
	if rules.Whole {
		return r, nil
	}
	var candidates []string
	for _, name := range rules.Keep {
		if name = path.Clean(name); filepath.IsLocal(name) {
			r.spare(name)
			candidates = append(candidates, name+ignoreFile)
		}
	}
	for _, r.file = range append(candidates, ignoreFile) {
		in, err := openUnder(root, r.file, rules.Confined)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		} else if err != nil {
			return filter{}, unreadable(err)
		}
		// An engine reads it again, and so keeps a spared file out of a COPY, as Docker does.
		if len(candidates) > 0 {
			r.spare(r.file)
		}
		r.matcher, err = readPatterns(in)
		in.Close()
		if err != nil {
			return filter{}, r.malformed(err)
		}
		break
	}
	return r, nil
}

func readPatterns(in io.Reader) (*patternmatcher.PatternMatcher, error) {
	limited := &io.LimitedReader{R: in, N: maxIgnoreBytes}
	patterns, err := ignorefile.ReadAll(limited)
	if err != nil {
		return nil, err
	}
	if limited.N == 0 {
		return nil, errors.New("it is larger than 1 MiB")
	}
	return patternmatcher.New(patterns)
}

// openUnder does not wait for a pipe that has taken the path.
func openUnder(root, name string, confined bool) (*os.File, error) {
	const flags = os.O_RDONLY | syscall.O_NONBLOCK
	if !confined {
		return os.OpenFile(filepath.Join(root, name), flags, 0)
	}
	dir, err := os.OpenRoot(root)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.OpenFile(name, flags, 0)
}

// spare keeps a path, and the file that it leads to.
func (r filter) spare(name string) {
	names := []string{name}
	if target, err := filepath.EvalSymlinks(filepath.Join(r.root, name)); err == nil {
		if rel, err := filepath.Rel(r.root, target); err == nil && filepath.IsLocal(rel) {
			names = append(names, rel)
		}
	}
	for _, name := range names {
		for ; name != "."; name = path.Dir(name) {
			r.spared[name] = true
		}
	}
}

func (r filter) malformed(err error) error {
	return fault.Permanent(fault.InvalidSource, "the build context's %s cannot be used: %w", r.file, err)
}

// skips reports whether a file, or a directory with all that is in it, is left out.
func (r filter) skips(rel string, isDir bool) (bool, error) {
	switch {
	case r.leftOut[filepath.Join(r.root, rel)]:
		return true, nil
	case r.whole, r.spared[rel]:
		return false, nil
	case r.matcher == nil:
		// A directory that was entered only for a spared file keeps nothing else.
		for dir := path.Dir(rel); r.spared[dir]; dir = path.Dir(dir) {
			if r.unwanted(dir, true) {
				return true, nil
			}
		}
		return r.unwanted(rel, isDir), nil
	}
	ignored, err := r.matcher.MatchesOrParentMatches(rel)
	if err != nil {
		return false, r.malformed(err)
	}
	return ignored && (!isDir || !r.mayKeepUnder(rel)), nil
}

// unwanted is the rule for a context that has no ignore file.
func (r filter) unwanted(rel string, isDir bool) bool {
	name := path.Base(rel)
	return name == ".git" || name == ".env" || name == "__pycache__" || isDir && isVirtualEnv(filepath.Join(r.root, rel))
}

func isVirtualEnv(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "pyvenv.cfg"))
	return err == nil
}

// mayKeepUnder reports whether a "!" line could bring back something in an ignored directory.
func (r filter) mayKeepUnder(dir string) bool {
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
		// To the matcher, a class such as [^x] may stand for a slash.
		if strings.Contains(part, "**") || strings.Contains(part, "[") {
			return true
		}
		if ok, err := path.Match(part, dirPart); !more || !ok && err == nil {
			return false
		}
		pattern = rest
	}
	return true
}

package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// ErrTooLarge matches, through errors.Is, an [*Error] for input that passed a limit.
var ErrTooLarge = errors.New("document too large")

// maxPrinted bounds a message, which is stored and sent in events.
const maxPrinted = 50

// Problem is one thing that is wrong with a document.
type Problem struct {
	// Path is a field such as spec.models[0].uri. It is empty for the input as a whole.
	Path string
	// Line counts from the start of the input. It is 0 where there is no text to point at.
	Line    int
	Message string
}

func (p Problem) String() string {
	s := p.Message
	if p.Path != "" {
		s = p.Path + ": " + s
	}
	if p.Line > 0 {
		s = fmt.Sprintf("line %d: %s", p.Line, s)
	}
	return s
}

// Error lists every problem that was found, in the order of their lines.
type Error struct {
	Problems []Problem
	tooLarge bool
}

// Error prints one problem a line.
func (e *Error) Error() string {
	var lines []string
	for i, p := range e.Problems {
		if i == maxPrinted {
			lines = append(lines, fmt.Sprintf("and %d more problems", len(e.Problems)-i))
			break
		}
		lines = append(lines, p.String())
	}
	return strings.Join(lines, "\n")
}

// Is makes [ErrTooLarge] match.
func (e *Error) Is(target error) bool { return e.tooLarge && target == ErrTooLarge }

func (e *Error) add(path string, line int, format string, args ...any) {
	e.Problems = append(e.Problems, Problem{Path: path, Line: line, Message: fmt.Sprintf(format, args...)})
}

func (e *Error) addDocumentLimit(line, limit int) {
	e.tooLarge = true
	size := fmt.Sprintf("%d bytes", limit)
	if limit%1024 == 0 {
		size = fmt.Sprintf("%d KiB", limit/1024)
	}
	e.add("", line, "the document is larger than the limit of %s (limits.documentBytes); put large data in a model or the build context", size)
}

func (e *Error) orNil() error {
	if len(e.Problems) == 0 {
		return nil
	}
	slices.SortStableFunc(e.Problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return e
}

// clip shortens users' text for a message.
func clip(s string) string {
	const most = 100
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "..."
}

func fieldPath(parent, key string) string {
	if parent == "" {
		return clip(key)
	}
	return parent + "." + clip(key)
}

func itemPath(parent string, i int) string { return fmt.Sprintf("%s[%d]", parent, i) }

// parentPath is "" for a top-level field.
func parentPath(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }

// nearest returns the known name that was most likely meant.
func nearest(name string, known []string) string {
	name = strings.ToLower(clip(name))
	distance := func(candidate string) int {
		candidate = strings.ToLower(candidate)
		d := 2 * levenshtein.ComputeDistance(name, candidate)
		switch {
		case strings.HasSuffix(candidate, "/"+name):
			return 1 // "gpu" is nearer to "nvidia.com/gpu" than to "cpu"
		case slices.Equal(letters(name), letters(candidate)):
			return min(d, 2) // swapped letters are one slip
		case len(name) > 2 && (strings.Contains(candidate, name) || strings.Contains(name, candidate)):
			return min(d, 3) // a part of a name counts as between one and two edits
		}
		return d
	}
	return slices.MinFunc(known, func(a, b string) int {
		return cmp.Or(cmp.Compare(distance(a), distance(b)), cmp.Compare(a, b))
	})
}

func letters(word string) []byte { return slices.Sorted(slices.Values([]byte(word))) }

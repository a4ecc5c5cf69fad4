// Package buildlog keeps a build's whole log in the registry, since the record holds only its end.
package buildlog

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/source/uploaded"
)

const (
	fileName = "build.log"
	// pointer starts the line of a stage's log that stands for all before it.
	pointer = "the whole log up to here is kept as "
	// maxBytes is how much of its start is kept, and again of its end.
	maxBytes = 4 << 20
	// maxParts bounds how many earlier attempts' logs are joined.
	maxParts = 8
)

// Log gathers lines. It is safe for concurrent use.
type Log struct {
	mu                   sync.Mutex
	head, tail           []string
	headBytes, tailBytes int
	cut                  bool
}

// Add appends lines. Past the limit, those in the middle go.
func (l *Log) Add(lines ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range lines {
		if l.headBytes < maxBytes {
			l.head, l.headBytes = append(l.head, line), l.headBytes+len(line)+1
			continue
		}
		l.tail, l.tailBytes = append(l.tail, line), l.tailBytes+len(line)+1
		for l.tailBytes > maxBytes && len(l.tail) > 1 {
			l.tail, l.tailBytes, l.cut = l.tail[1:], l.tailBytes-len(l.tail[0])-1, true
		}
	}
}

// Keep stores the lines, and returns the line by which [Expand] finds them.
func (l *Log) Keep(ctx context.Context, artifacts *registry.Artifacts) (string, error) {
	l.mu.Lock()
	var gap []string
	if l.cut {
		gap = []string{"... lines are left out here: the log is too long"}
	}
	text := strings.Join(slices.Concat(l.head, gap, l.tail), "\n") + "\n"
	l.mu.Unlock()
	tree := snapshot.Tree{}.With(fileName, []byte(text))
	return pointer + tree.URI(), tree.Save(ctx, artifacts)
}

// Expand puts the whole log in place of the lines that stand for it. What the registry cannot give stays as it is.
func Expand(ctx context.Context, artifacts *registry.Artifacts, lines []string) []string {
	for range maxParts {
		last := -1
		for i, line := range lines {
			if strings.HasPrefix(line, pointer) {
				last = i
			}
		}
		if last < 0 {
			break
		}
		earlier, err := read(ctx, artifacts, lines[last][len(pointer):])
		if err != nil {
			break
		}
		lines = slices.Concat(earlier, lines[last+1:])
	}
	return lines
}

func read(ctx context.Context, artifacts *registry.Artifacts, uri string) ([]string, error) {
	uploads := uploaded.New(artifacts)
	listing, err := uploads.Resolve(ctx, uri)
	if err != nil {
		return nil, err
	}
	tree := snapshot.OfUpload(listing, uploads)
	file, ok := tree.Find(fileName)
	if !ok || file.Size > 3*maxBytes {
		return nil, io.ErrUnexpectedEOF
	}
	body, err := tree.Open(ctx, file)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n"), err
}

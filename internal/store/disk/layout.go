package disk

import (
	"maps"
	"path/filepath"
	"slices"
)

// Layout makes the directories of a tree of files, and remembers them to sync them.
type Layout struct {
	root string
	dirs map[string]bool
}

// NewLayout starts a tree at root.
func NewLayout(root string) Layout {
	return Layout{root: filepath.Clean(root), dirs: map[string]bool{}}
}

// Prepare returns where the file with a clean, relative path goes, with its directory made.
func (l Layout) Prepare(path string) (string, error) {
	file := filepath.Join(l.root, path)
	if dir := filepath.Dir(file); !l.dirs[dir] {
		if err := MkdirAll(dir); err != nil {
			return "", err
		}
		for ; dir != l.root; dir = filepath.Dir(dir) {
			l.dirs[dir] = true
		}
		l.dirs[l.root] = true
	}
	return file, nil
}

// Sync makes every directory's entries durable.
func (l Layout) Sync() error { return Sync(slices.Collect(maps.Keys(l.dirs))...) }

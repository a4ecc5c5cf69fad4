package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store/disk"
)

// Tree returns the directory of the model with this digest, and whether it is published.
func (s *Store) Tree(digest string) (dir string, ok bool) {
	sum, ok := strings.CutPrefix(digest, "sha256:")
	if !ok || !validSum(sum) {
		return "", false
	}
	dir = s.path("trees", sum)
	info, err := os.Lstat(dir)
	return dir, err == nil && info.IsDir()
}

// Publish links stored files, each listed with its SHA-256, into a tree, and
// returns its digest. It replaces a tree that has lost a file.
func (s *Store) Publish(model source.Listing) (string, error) {
	if err := model.Validate(); err != nil {
		return "", err
	}
	digest, ok := model.ModelDigest()
	if !ok || len(model.Files) == 0 {
		return "", errors.New("a tree needs files, and the SHA-256 of each")
	}
	dir, published := s.Tree(digest)
	if published && whole(dir, model) {
		return digest, nil
	}
	scratch, err := s.Scratch()
	if err != nil {
		return "", err
	}
	defer scratch.Release()
	draft := filepath.Join(scratch.Path, "new")
	if err := s.link(draft, model); err != nil {
		return "", err
	}
	if err := disk.MkdirAll(filepath.Dir(dir)); err != nil {
		return "", err
	}
	if published && !whole(dir, model) {
		_ = os.Rename(dir, filepath.Join(scratch.Path, "damaged")) // If this fails, so does the next.
	}
	// Another process may have published the same tree meanwhile.
	if err := os.Rename(draft, dir); err != nil && !whole(dir, model) {
		return "", err
	}
	return digest, disk.SyncDir(filepath.Dir(dir))
}

func (s *Store) link(dir string, model source.Listing) error {
	layout := disk.NewLayout(dir)
	for _, f := range model.Files {
		sum, _ := f.SHA256()
		from, ok := s.File(sum, f.Size)
		if !ok {
			return fmt.Errorf("the store %s does not hold %s", s.dir, f.Path)
		}
		to, err := layout.Prepare(f.Path)
		if err != nil {
			return err
		}
		if err := disk.LinkOrCopy(from, to); err != nil {
			return err
		}
	}
	return layout.Sync()
}

func whole(dir string, model source.Listing) bool {
	return !slices.ContainsFunc(model.Files, func(f source.File) bool { return !holds(filepath.Join(dir, f.Path), f.Size) })
}

package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store/disk"
)

// Tree returns the directory of the model with this digest, and whether it is published and unchanged since.
func (s *Store) Tree(digest string) (dir string, ok bool) {
	sum, ok := treeSum(digest)
	if !ok {
		return "", false
	}
	_, ok = s.Model(digest)
	return s.path("trees", sum), ok
}

// Model lists the files of a tree that is published and unchanged since. It reads none of them.
func (s *Store) Model(digest string) (source.Listing, bool) {
	sum, ok := treeSum(digest)
	if !ok || s.protect(sum) != nil {
		return source.Listing{}, false
	}
	model, ok := s.manifest(sum)
	return model, ok && intact(s.path("trees", sum), model)
}

func treeSum(digest string) (string, bool) {
	sum, ok := strings.CutPrefix(digest, "sha256:")
	return sum, ok && validSum(sum)
}

// manifest returns what a tree was published with. The digest vouches for it.
func (s *Store) manifest(sum string) (source.Listing, bool) {
	data, err := os.ReadFile(s.path("manifests", sum))
	if err != nil {
		return source.Listing{}, false
	}
	model, err := source.Decode(data)
	digest, _ := model.ModelDigest()
	return model, err == nil && digest == "sha256:"+sum
}

// Restore is like Model, but first mends a changed tree if the store still has all its content.
func (s *Store) Restore(ctx context.Context, digest string) (source.Listing, bool) {
	model, ok := s.Model(digest)
	if ok {
		return model, true
	}
	if listed, _ := model.ModelDigest(); listed != digest {
		return source.Listing{}, false
	}
	for _, f := range model.Files {
		sum, _ := f.SHA256()
		if _, ok := s.Recover(ctx, sum, f.Size); !ok {
			return source.Listing{}, false
		}
	}
	_, err := s.Publish(model)
	return model, err == nil
}

// Publish links stored files, each listed with its SHA-256, into a tree, and
// returns its digest. It mends a tree that has changed.
func (s *Store) Publish(model source.Listing) (string, error) {
	if err := model.Validate(); err != nil {
		return "", err
	}
	digest, ok := model.ModelDigest()
	if !ok || len(model.Files) == 0 {
		return "", errors.New("a tree needs files, and the SHA-256 of each")
	}
	dir, ok := s.Tree(digest)
	if ok {
		return digest, disk.Sync(filepath.Dir(dir)) // Its publisher may have died just before this.
	}
	scratch, err := s.Scratch()
	if err != nil {
		return "", err
	}
	defer scratch.Release()
	if err := errors.Join(s.protect(filepath.Base(dir)), disk.MkdirAll(scratch.Path), disk.MkdirAll(filepath.Dir(dir))); err != nil {
		return "", err
	}
	if err := s.writeManifest(filepath.Base(dir), model, scratch.Path); err != nil {
		return "", err
	}
	if !isDir(dir) {
		draft := filepath.Join(scratch.Path, "tree")
		if err := s.link(draft, model.Files); err != nil {
			return "", err
		}
		// Another process may have published the same tree meanwhile.
		if err := os.Rename(draft, dir); err != nil && !isDir(dir) {
			return "", err
		}
	}
	if err := s.mend(dir, model, filepath.Join(scratch.Path, "spares")); err != nil {
		return "", fmt.Errorf("mending the tree %s: %w", dir, err)
	}
	return digest, disk.Sync(filepath.Dir(dir), s.path("manifests"), s.dir)
}

func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

func (s *Store) writeManifest(sum string, model source.Listing, scratch string) error {
	temp := filepath.Join(scratch, "manifest")
	if _, err := disk.Write(temp, bytes.NewReader(model.Encode())); err != nil {
		return err
	}
	if err := errors.Join(disk.Sync(temp), disk.MkdirAll(s.path("manifests"))); err != nil {
		return err
	}
	return os.Rename(temp, s.path("manifests", sum))
}

func (s *Store) link(dir string, files []source.File) error {
	layout := disk.NewLayout(dir)
	for _, f := range files {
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

// mend works inside the tree, a file at a time, since a mount or a working
// directory would stay with the old directory if it were replaced.
func (s *Store) mend(dir string, model source.Listing, spares string) error {
	wrong, foreign, err := compare(dir, model)
	if err != nil {
		return err
	}
	if err := s.link(spares, wrong); err != nil {
		return err
	}
	layout := disk.NewLayout(dir)
	for _, name := range foreign {
		at, err := layout.Prepare(name)
		if err == nil {
			err = os.RemoveAll(at)
		}
		if err != nil {
			return err
		}
	}
	for _, f := range wrong {
		to, err := layout.Prepare(f.Path)
		if err == nil {
			err = os.Rename(filepath.Join(spares, f.Path), to)
		}
		if err != nil {
			return err
		}
	}
	return layout.Sync()
}

func intact(dir string, model source.Listing) bool {
	wrong, foreign, err := compare(dir, model)
	return err == nil && len(wrong)+len(foreign) == 0
}

// compare returns the model's files that dir lacks or has changed, and the paths in dir that are not the model's.
func compare(dir string, model source.Listing) (wrong []source.File, foreign []string, err error) {
	unseen, dirs := make(map[string]int64, len(model.Files)), map[string]bool{".": true}
	for _, f := range model.Files {
		unseen[f.Path] = f.Size
		for parent := path.Dir(f.Path); !dirs[parent]; parent = path.Dir(parent) {
			dirs[parent] = true
		}
	}
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		size, listed := unseen[name]
		switch {
		case err != nil, entry.IsDir() && dirs[name]:
			return err
		case entry.IsDir():
			foreign = append(foreign, name)
			return fs.SkipDir
		case listed:
			if info, err := entry.Info(); err == nil && unchanged(info, size) {
				delete(unseen, name)
			}
		case !strings.HasPrefix(entry.Name(), ".nfs"): // NFS keeps a replaced file under such a name while it is open.
			foreign = append(foreign, name)
		}
		return nil
	})
	for _, f := range model.Files {
		if _, ok := unseen[f.Path]; ok {
			wrong = append(wrong, f)
		}
	}
	return wrong, foreign, err
}

package agent

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"time"
)

const viewPrefix = "view-"

// linkAbove returns the served name, if there is one, that stands where this one needs a directory.
func (f *files) linkAbove(name string) string {
	for above := path.Dir(name); above != "."; above = path.Dir(above) {
		if _, err := os.Readlink(f.place(above)); err == nil {
			return above
		}
	}
	return ""
}

// link points a name at a directory in one step. With no directory, it does nothing.
func (f *files) link(name, dir string) error {
	if dir == "" {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if above := f.linkAbove(name); above != "" {
		return fmt.Errorf("the files of %q would lie within those of the model %q; give one of them another servedName", name, above)
	}
	if info, err := os.Lstat(f.place(name)); err == nil && info.IsDir() {
		return fmt.Errorf("%q is a directory that holds other models' files, as %s/...; give it another servedName", name, name)
	}
	dir, err := f.newer(name, dir)
	if err != nil {
		return err
	}
	// It is made outside the repository, where a server would take it for a model.
	fresh := filepath.Join(f.home(name), "link")
	if err := errors.Join(os.RemoveAll(fresh), os.Symlink(dir, fresh), os.MkdirAll(filepath.Dir(f.place(name)), dirMode)); err != nil {
		return err
	}
	return os.Rename(fresh, f.place(name))
}

// unlink removes a name's link, if it has one, and the directories that only it needed.
func (f *files) unlink(name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if target, _ := os.Readlink(f.place(name)); target == "" || !validName(name) || f.linkAbove(name) != "" {
		return nil
	}
	err := os.Remove(f.place(name))
	for above := path.Dir(name); above != "." && os.Remove(f.place(above)) == nil; {
		above = path.Dir(above)
	}
	return err
}

// newer returns dir, or a view of it if it is no newer than the name's present link. Triton says 200 to
// a load, and keeps the weights that it has, unless the files' times have grown, which a rollback's have not.
func (f *files) newer(name, dir string) (string, error) {
	present, _ := os.Readlink(f.place(name))
	if present == "" || present == dir {
		return dir, nil
	}
	offered, err := os.Lstat(f.place(name))
	if err != nil {
		return "", err
	}
	if made, err := os.Stat(dir); err != nil || made.ModTime().After(offered.ModTime()) {
		return dir, err
	}
	view := filepath.Join(f.home(name), viewPrefix+rand.Text())
	return view, mirror(dir, view)
}

// mirror makes new directories that hold links to the files of a tree.
func mirror(tree, view string) error {
	entries, err := os.ReadDir(tree)
	if err = errors.Join(err, os.Mkdir(view, dirMode)); err != nil {
		return err
	}
	for _, entry := range entries {
		place := os.Symlink
		if entry.IsDir() {
			place = mirror
		}
		if err := place(filepath.Join(tree, entry.Name()), filepath.Join(view, entry.Name())); err != nil {
			return err
		}
	}
	return os.Chtimes(view, time.Time{}, time.Now()) // The file system's own clock is coarse.
}

package initializer

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/transfer"
)

const (
	// ownPrefix starts the names of unfinished work: the engine's and this package's.
	ownPrefix = ".slipway-"
	// The server runs as another user than this image, and may write beside its model.
	dirMode = 0o777
)

// destination is a directory that may hold other files. The engine wants one
// to itself, so it fills a staging directory inside, whose files then move up.
type destination struct {
	root    *os.Root
	staging string
}

// openDestination names the staging directory after the model, so that the next run resumes.
func openDestination(dir, model string) (*destination, error) {
	err := makeDirs(dir)
	var root *os.Root
	if err == nil {
		root, err = os.OpenRoot(dir)
	}
	if err != nil {
		return nil, fault.Permanent(fault.InvalidRequest, "cannot fetch into %s: %w; name a directory that this user can write to", dir, err)
	}
	sum := sha256.Sum256([]byte(model))
	return &destination{root: root, staging: fmt.Sprintf("%s%x", ownPrefix, sum[:8])}, nil
}

// makeDirs is os.MkdirAll with dirMode whatever the umask. Directories that exist stay as they are.
func makeDirs(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDirs(filepath.Dir(filepath.Clean(dir))); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return err
	}
	_ = os.Chmod(dir, dirMode) // Some volumes have no modes.
	return nil
}

func (d *destination) stagingDir() string { return filepath.Join(d.root.Name(), d.staging) }

// prepare clears the staging directory of all but what can be resumed. It then links in
// the files that an earlier run placed, which the engine keeps if their checksums hold.
func (d *destination) prepare(req transfer.Request) error {
	if err := d.clear(); err != nil || req.Unpack {
		return err
	}
	for _, f := range req.Listing.Files {
		if info, err := d.root.Lstat(f.Path); err == nil && info.Mode().IsRegular() && !f.Layer {
			staged := path.Join(d.staging, f.Path)
			// Where a link cannot be made, the file is fetched again.
			if d.root.MkdirAll(path.Dir(staged), 0o755) == nil {
				_ = d.root.Link(f.Path, staged)
			}
		}
	}
	return nil
}

func (d *destination) clear() error {
	entries, err := fs.ReadDir(d.root.FS(), d.staging)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ownPrefix) {
			err = errors.Join(err, d.root.RemoveAll(path.Join(d.staging, entry.Name())))
		}
	}
	return err
}

// publish moves up those of the staged files, of which there must be want, that pass the filter.
func (d *destination) publish(want int, keep filter) (placed int, err error) {
	var found int
	err = fs.WalkDir(d.root.FS(), d.staging, func(staged string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		found++
		name := strings.TrimPrefix(staged, d.staging+"/")
		if !keep.keeps(name) {
			return nil
		}
		placed++
		if err := d.place(staged, name); err != nil {
			return fault.Permanent(fault.InvalidRequest, "cannot put %s in %s: %w; remove what is in its way", name, d.root.Name(), err)
		}
		return nil
	})
	switch {
	case err != nil:
		return 0, err
	case found != want:
		return 0, fault.Transient(fault.Unavailable, "another initializer is filling %s with the same model; try again", d.root.Name())
	case placed == 0:
		return 0, noneKept(found)
	}
	return placed, d.root.RemoveAll(d.staging)
}

func (d *destination) place(staged, name string) error {
	// Asking the root first refuses a link that leads out of the destination.
	if _, err := d.root.Stat(path.Dir(name)); errors.Is(err, fs.ErrNotExist) {
		if err := makeDirs(filepath.Join(d.root.Name(), path.Dir(name))); err != nil {
			return err
		}
	}
	_ = d.root.Chmod(staged, d.modeOf(staged)) // Some volumes have no modes.
	return d.root.Rename(staged, name)
}

// modeOf lets programs run, such as the Python stub in a Triton model. The engine keeps no modes, so content tells.
func (d *destination) modeOf(file string) fs.FileMode {
	f, err := d.root.Open(file)
	if err != nil {
		return 0o644
	}
	defer f.Close()
	head := make([]byte, 4)
	if n, _ := f.Read(head); bytes.HasPrefix(head[:n], []byte("#!")) || string(head) == "\x7fELF" {
		return 0o755
	}
	return 0o644
}

// close leaves the staging directory only if it holds something to resume.
func (d *destination) close() {
	_ = d.clear()
	_ = d.root.Remove(d.staging)
	d.root.Close()
}

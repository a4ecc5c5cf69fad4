package transfer

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store/disk"
)

// stagingName lies inside the destination, which may be a mount point with a read-only parent.
const stagingName = ".slipway-partial"

// destination is the directory that Fetch fills. Files wait in a staging directory until all are checked.
type destination struct {
	dir     string
	lock    *os.File
	created bool
}

func openDestination(dir string) (*destination, error) {
	if dir == "" {
		return nil, fault.Permanent(fault.InvalidRequest, "the directory to fetch into has no name")
	}
	d := &destination{dir: filepath.Clean(dir)}
	_, err := os.Lstat(d.dir)
	d.created = errors.Is(err, fs.ErrNotExist)
	if err = disk.MkdirAll(d.dir); err == nil {
		d.lock, err = os.Open(d.dir)
	}
	if err != nil {
		return nil, d.unusable(err)
	}
	// Some network file systems cannot lock a directory, and must do without.
	if ok, err := disk.TryLock(d.lock); !ok && err == nil {
		d.lock.Close()
		return nil, fault.Transient(fault.Unavailable, "another fetch is filling %s; wait for it to end", dir)
	}
	return d, nil
}

func (d *destination) unusable(err error) error {
	if errors.Is(err, syscall.ENOSPC) {
		return err
	}
	return fault.Permanent(fault.InvalidRequest, "cannot fetch into %s: %w; name a directory that you can write to", d.dir, err)
}

func (d *destination) staged(name string) string { return filepath.Join(d.dir, stagingName, name) }

// admits refuses a directory that holds anything but the model's own paths.
func (d *destination) admits(model source.Listing) error {
	types := map[string]fs.FileMode{".": fs.ModeDir}
	for _, f := range model.Files {
		types[f.Path] = 0
		for dir := path.Dir(f.Path); dir != "."; dir = path.Dir(dir) {
			types[dir] = fs.ModeDir
		}
	}
	if _, clash := types[stagingName]; clash {
		return fault.Permanent(fault.InvalidSource, "the model holds %s, which is what an unfinished fetch leaves; exclude it", stagingName)
	}
	return fs.WalkDir(os.DirFS(d.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return d.unusable(err)
		}
		if want, ok := types[name]; ok && want == entry.Type() {
			return nil
		}
		// A freshly formatted volume has a lost+found.
		if entry.IsDir() && (name == stagingName || name == "lost+found") {
			return fs.SkipDir
		}
		return fault.Permanent(fault.InvalidRequest,
			"%s holds %s, which is not part of the model; fetch into a new or empty directory, or move that away", d.dir, name)
	})
}

// prepare makes the staging directory, and clears it of all but the paths to keep.
func (d *destination) prepare(keep map[string]bool) error {
	if info, err := os.Lstat(d.staged("")); err == nil && !info.IsDir() {
		return d.unusable(errors.New(stagingName + " is in the way"))
	}
	if err := disk.MkdirAll(d.staged("")); err != nil {
		return d.unusable(err)
	}
	entries, err := os.ReadDir(d.staged(""))
	for _, entry := range entries {
		if file := d.staged(entry.Name()); !keep[file] || !entry.Type().IsRegular() {
			err = errors.Join(err, os.RemoveAll(file))
		}
	}
	return err
}

// publish makes checked files durable, and only then gives them their names.
func (d *destination) publish(files []local) error {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.At
	}
	if err := disk.Sync(paths...); err != nil {
		os.RemoveAll(d.staged("")) // They would read back well from memory, and so must not be resumed.
		return err
	}
	layout := disk.NewLayout(d.dir)
	moved := map[string]string{}
	for _, f := range files {
		to, err := layout.Prepare(f.Path)
		if err != nil {
			return err
		}
		// A link in an archive gives one staged file several names.
		if first, ok := moved[f.At]; ok {
			if err := disk.LinkOrCopy(first, f.At); err != nil {
				return err
			}
		}
		if err := os.Rename(f.At, to); err != nil {
			return err
		}
		moved[f.At] = to
	}
	if err := os.RemoveAll(d.staged("")); err != nil {
		return err
	}
	if d.created {
		_ = disk.Sync(filepath.Dir(d.dir)) // The parent need not be readable.
	}
	return layout.Sync()
}

// close keeps, of a fetch that failed with err, only what another run could resume.
func (d *destination) close(err error) {
	defer d.lock.Close()
	if err == nil {
		return
	}
	if info, statErr := os.Lstat(d.staged("")); statErr == nil && info.IsDir() {
		if fault.Of(err).Kind == fault.KindPermanent {
			os.RemoveAll(d.staged(""))
		}
		os.Remove(d.staged("")) // Only if it is empty, like the next.
	}
	if d.created {
		os.Remove(d.dir)
	}
}

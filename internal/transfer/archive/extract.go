package archive

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/store/disk"
)

// Is reports whether a file starts as an archive does.
func Is(file string) bool {
	in, err := os.Open(file)
	if err != nil {
		return false
	}
	defer in.Close()
	head := make([]byte, headBytes)
	n, _ := io.ReadFull(in, head)
	return formatOf(string(head[:n])) != unknown
}

// Extract unpacks a build context under dir, and returns the directory that holds
// it. Unlike [Unpack] it keeps executable bits and symbolic links, wherever they
// lead, and skips devices and pipes. A directory that wraps all else is dropped.
func Extract(ctx context.Context, archive, dir string, limits config.Limits) (string, error) {
	u := &unpacker{dir: filepath.Join(dir, "numbered"), asIs: true}
	if err := u.readFile(ctx, archive, limits); err != nil {
		return "", err
	}
	// The Finder adds this to every zip.
	maps.DeleteFunc(u.entries, func(name string, _ entry) bool { return strings.HasPrefix(name+"/", "__MACOSX/") })
	tree := filepath.Join(dir, "tree")
	if err := u.layOut(tree); errors.Is(err, fs.ErrExist) {
		return "", invalid("it has names that this file system takes for the same, such as two that differ only in case")
	} else if err != nil {
		return "", err
	}
	return filepath.Join(tree, u.wrapper()), os.RemoveAll(u.dir)
}

// wrapper is the only entry at the top, if that is a directory. An archive that
// lists its own top, as `tar -C DIR .` does, has said where it starts.
func (u *unpacker) wrapper() string {
	var top []string
	for name := range u.entries {
		// The tar of macOS puts ._NAME beside what has attributes.
		if name != "." && path.Dir(name) == "." && !strings.HasPrefix(name, "._") {
			top = append(top, name)
		}
	}
	if u.rooted || len(top) != 1 || !u.entries[top[0]].isDir() {
		return ""
	}
	return top[0]
}

// layOut makes the links last, so that nothing is written through one, even where names fold.
func (u *unpacker) layOut(tree string) error {
	names := slices.Sorted(maps.Keys(u.entries))
	// Hard links multiply files, so the count starts again.
	spent := budget{maxFiles: u.budget.maxFiles, maxBytes: u.budget.maxBytes}
	if err := disk.MkdirAll(tree); err != nil {
		return err
	}
	for _, name := range names {
		var err error
		switch e, at := u.entries[name], filepath.Join(tree, name); {
		case e.isDir() && name != ".":
			err = os.Mkdir(at, disk.DirMode)
		case e.file != nil:
			if err = spent.spend(1, e.file.Size); err == nil {
				err = disk.LinkOrCopy(e.file.At, at)
			}
			if err == nil && e.file.Executable {
				err = os.Chmod(at, 0o555)
			}
		}
		if err != nil {
			return err
		}
	}
	for _, name := range names {
		if link := u.entries[name].link; link != "" {
			if err := os.Symlink(link, filepath.Join(tree, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

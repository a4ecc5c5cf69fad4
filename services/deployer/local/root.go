package local

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/slipway-ml/slipway/internal/revision"
)

// copyRoot gives one run of a replica its own files, as a container has, so
// that what it writes never reaches the unpacked image. /app and the working
// directory are copied; the image's other directories are only linked.
func (w *workload) copyRoot(ctx context.Context, dir string) error {
	// The image's links may lead anywhere, and a Root writes through none that leaves it.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	source := os.DirFS(w.image.Root)
	err = fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err = errors.Join(err, ctx.Err()); err != nil || name == "." {
			return err
		}
		switch {
		case entry.IsDir() && !w.private("/"+name):
			if err := root.Symlink(filepath.Join(w.image.Root, name), name); err != nil {
				return err
			}
			return fs.SkipDir
		case entry.IsDir():
			return root.Mkdir(name, 0o755)
		case entry.Type().IsRegular():
			return copyFile(root, name, filepath.Join(w.image.Root, name))
		case entry.Type() == fs.ModeSymlink:
			target, err := fs.ReadLink(source, name)
			if err != nil {
				return err
			}
			return root.Symlink(target, name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := root.MkdirAll("."+w.workDir(), 0o755); err != nil {
		return err
	}
	return w.linkMounts(root)
}

// private reports whether a path is in /app or the working directory, or above one of them.
func (w *workload) private(name string) bool {
	return within(name, revision.AppDir) || within(name, w.workDir()) || within(w.workDir(), name)
}

func within(name, dir string) bool {
	return dir == "/" || name == dir || strings.HasPrefix(name, dir+"/")
}

// linkMounts lets a relative path reach a model that is mounted among the private files.
func (w *workload) linkMounts(root *os.Root) error {
	for mount, tree := range w.mounts {
		if !within(mount, revision.AppDir) && !within(mount, w.workDir()) {
			continue
		}
		name := "." + mount
		if err := errors.Join(root.MkdirAll(path.Dir(name), 0o755), root.RemoveAll(name), root.Symlink(tree, name)); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(root *os.Root, name, from string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

// removeTree also removes directories that a server made read-only.
func removeTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700) // RemoveAll reports what is left.
		}
		return nil
	})
	return os.RemoveAll(dir)
}

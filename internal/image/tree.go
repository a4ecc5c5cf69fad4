package image

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/slipway-ml/slipway/internal/image/layer"
)

const maxLinkHops = 40

// tree applies layers to a directory, with no need for root: owners, special
// modes and devices are dropped.
//
// Host processes use the result with no chroot, so each link is rewritten to
// lead where it would in a container. It becomes a clean relative path, which
// climbs only at its start and never past the root; a chain of such links
// cannot leave the tree either. os.Root enforces the same while unpacking.
type tree struct {
	root *os.Root
	buf  []byte
	// fresh holds what the current layer wrote, which its own whiteouts spare.
	fresh map[string]bool
	// dirs remembers makeDir's answers, until something is removed.
	dirs map[string]string
}

func (t *tree) apply(r io.Reader) error {
	t.fresh = map[string]bool{}
	archive := tar.NewReader(r)
	for {
		header, err := archive.Next()
		if err == io.EOF {
			return nil
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if err := t.applyEntry(header, archive); err != nil {
			return fmt.Errorf("%q: %w", header.Name, err)
		}
	}
}

// inside returns a member's name relative to the root.
func inside(name string) (string, error) {
	name = path.Clean(strings.TrimLeft(name, "/"))
	if !filepath.IsLocal(name) {
		return "", errors.New("it leads out of the image")
	}
	return name, nil
}

func (t *tree) applyEntry(header *tar.Header, content io.Reader) error {
	name, err := inside(header.Name)
	if err != nil || name == "." || header.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	dir, err := t.makeDir(path.Dir(name))
	if err != nil {
		return err
	}
	base := path.Base(name)
	if hidden, ok := strings.CutPrefix(base, layer.WhiteoutPrefix); ok {
		switch {
		case base == layer.Opaque:
			t.markFresh(dir)
			return t.hide(dir)
		case hidden == "", hidden == ".", hidden == "..":
			return errors.New("it is a whiteout of nothing")
		}
		return t.hide(path.Join(dir, hidden))
	}

	name = path.Join(dir, base)
	t.markFresh(name)
	if old, err := t.root.Lstat(name); err == nil {
		if old.IsDir() && header.Typeflag == tar.TypeDir {
			return nil
		}
		// Never written over: it may be a link, or share its bytes with another name.
		if err := t.remove(name); err != nil {
			return err
		}
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return t.root.Mkdir(name, 0o755)
	case tar.TypeReg, tar.TypeGNUSparse:
		return t.writeFile(name, header.Mode, content)
	case tar.TypeSymlink:
		return t.symlink(name, header.Linkname)
	case tar.TypeLink:
		return t.hardLink(name, header.Linkname)
	}
	return nil
}

func (t *tree) markFresh(name string) {
	for ; !t.fresh[name]; name = path.Dir(name) {
		t.fresh[name] = true
	}
}

// hide removes what lower layers put at or under name.
func (t *tree) hide(name string) error {
	if !t.fresh[name] {
		return t.remove(name)
	}
	if info, err := t.root.Lstat(name); err != nil || !info.IsDir() {
		return nil
	}
	children, err := fs.ReadDir(t.root.FS(), name)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := t.hide(path.Join(name, child.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) remove(name string) error {
	t.dirs = nil
	return t.root.RemoveAll(name)
}

func (t *tree) writeFile(name string, mode int64, content io.Reader) error {
	perm := fs.FileMode(0o644)
	if mode&0o111 != 0 {
		perm = 0o755
	}
	f, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, content, t.buf)
	return errors.Join(err, f.Close())
}

// follow is where a link in dir leads, as an absolute path in the image.
func follow(dir, target string) string {
	if path.IsAbs(target) {
		return path.Clean(target)
	}
	return path.Join("/", dir, target)
}

func (t *tree) symlink(name, target string) error {
	dir := path.Dir(name)
	relative, err := filepath.Rel(path.Join("/", dir), follow(dir, target))
	if err != nil {
		return err
	}
	return t.root.Symlink(relative, name)
}

func (t *tree) hardLink(name, target string) error {
	target, err := inside(target)
	if err != nil {
		return err
	}
	dir, err := t.makeDir(path.Dir(target))
	if err != nil {
		return err
	}
	target = path.Join(dir, path.Base(target))
	// The same relative link, at another depth, could lead out.
	if link, err := t.root.Readlink(target); err == nil {
		return t.symlink(name, follow(dir, link))
	}
	return t.root.Link(target, name)
}

// makeDir creates a directory of the image if need be, and returns its path with no links in it.
func (t *tree) makeDir(name string) (string, error) {
	if dir, ok := t.dirs[name]; ok {
		return dir, nil
	}
	dir, rest := ".", path.Join("/", name)[1:]
	for hops := 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(dir, part)
		info, err := t.root.Lstat(next)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = t.root.Mkdir(next, 0o755)
		case err != nil, info.IsDir():
		case info.Mode()&fs.ModeSymlink == 0:
			err = fmt.Errorf("/%s: %w", next, syscall.ENOTDIR)
		case hops == maxLinkHops:
			err = fmt.Errorf("/%s: %w", next, syscall.ELOOP)
		default:
			var target string
			target, err = t.root.Readlink(next)
			next, rest = ".", path.Join(follow(dir, target), rest)[1:]
			hops++
		}
		if err != nil {
			return "", err
		}
		dir = next
	}
	if t.dirs == nil {
		t.dirs = map[string]string{}
	}
	t.dirs[name] = dir
	return dir, nil
}

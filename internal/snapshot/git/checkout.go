package git

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

const (
	lfsPointer      = "version https://git-lfs.github.com/spec/v1\n"
	maxPointerBytes = 1024
	maxLinkBytes    = 4096
)

type treeEntry struct {
	name string
	mode filemode.FileMode
	hash plumbing.Hash
}

// writer puts a tree on the disk. One tree may be named many times, so it counts what it writes.
type writer struct {
	Remote
	pack
	root        *os.Root
	files, dirs int
	bytes       int64
	links       map[string]string
	unusable    map[string]error
}

func (r Remote) checkOut(ctx context.Context, objects pack, commit, dir string) (Checkout, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return Checkout{}, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Checkout{}, err
	}
	defer root.Close()
	w := &writer{Remote: r, pack: objects, root: root, links: map[string]string{}, unusable: map[string]error{}}
	tree, err := w.top(commit)
	if err == nil {
		err = w.writeTree(ctx, tree, ".")
	}
	// Links come last, so that nothing is written through one.
	for name, target := range w.links {
		if err == nil {
			err = root.Symlink(target, name)
		}
	}
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case errors.Is(err, fs.ErrExist):
		err = w.invalid("has names that this file system takes for the same, such as two that differ only in case")
	}
	return Checkout{Dir: dir, Unusable: w.unusable}, err
}

func (w *writer) invalid(format string, args ...any) error {
	return fault.Permanent(fault.InvalidSource, "%s "+format, append([]any{w.Name()}, args...)...)
}

func (w *writer) read(hash plumbing.Hash, kind plumbing.ObjectType) ([]byte, error) {
	object, err := w.Get(hash)
	if err != nil || object.Type() != kind {
		return nil, w.invalid("sent no %s %s; name a branch, a tag or a commit", kind, hash)
	}
	body, err := object.Reader()
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data := make([]byte, object.Size())
	_, err = io.ReadFull(body, data)
	return data, err
}

// top finds the tree of Subdir.
func (w *writer) top(commit string) (plumbing.Hash, error) {
	text, err := w.read(plumbing.NewHash(commit), plumbing.CommitObject)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	first, _, _ := bytes.Cut(text, []byte("\n"))
	tree := plumbing.NewHash(strings.TrimPrefix(string(first), "tree "))
	if w.Subdir == "." {
		return tree, nil
	}
	for name := range strings.SplitSeq(w.Subdir, "/") {
		entries, err := w.entries(tree)
		if err != nil {
			return tree, err
		}
		i := slices.IndexFunc(entries, func(e treeEntry) bool { return e.name == name })
		switch {
		case i >= 0 && entries[i].mode == filemode.Submodule:
			return tree, fault.Permanent(fault.Unsupported, "%s in %s is a submodule, which is not fetched; give its own repository's URL", name, w.Name())
		case i < 0 || entries[i].mode != filemode.Dir:
			return tree, fault.Permanent(fault.SourceNotFound, "%s has no directory %s at %s; check the path after the colon", w.Name(), w.Subdir, commit)
		}
		tree = entries[i].hash
	}
	return tree, nil
}

// entries reads a tree here, since go-git's own reader brings all of OpenPGP with it.
func (w *writer) entries(tree plumbing.Hash) ([]treeEntry, error) {
	data, err := w.read(tree, plumbing.TreeObject)
	var entries []treeEntry
	for len(data) > 0 && err == nil {
		head, rest, _ := bytes.Cut(data, []byte{0})
		octal, name, _ := strings.Cut(string(head), " ")
		e := treeEntry{name: name}
		if e.mode, err = filemode.New(octal); err != nil || copy(e.hash[:], rest) < len(e.hash) {
			return nil, w.invalid("has the malformed tree %s", tree)
		}
		entries, data = append(entries, e), rest[len(e.hash):]
	}
	return entries, err
}

func (w *writer) writeTree(ctx context.Context, tree plumbing.Hash, dir string) error {
	entries, err := w.entries(tree)
	if err != nil {
		return err
	}
	for _, e := range entries {
		name := path.Join(dir, e.name)
		if e.mode == filemode.Dir {
			w.dirs++
		} else {
			w.files++
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case max(w.files, w.dirs/4) > w.Limits.ModelFiles:
			return w.tooMany()
		case !source.ValidPath(e.name) || strings.Contains(e.name, "/") || !source.ValidPath(name):
			return w.invalid("has the name %.200q, which is too long, not UTF-8 or no file's; rename it", e.name)
		case e.mode == filemode.Submodule:
			w.unusable[name] = fault.Permanent(fault.Unsupported,
				"%s in %s is a submodule, which is not fetched; name it in .dockerignore, or give a checkout or an archive that has it", name, w.Name())
			err = w.root.Mkdir(name, 0o755)
		case e.mode == filemode.Dir:
			if err = w.root.Mkdir(name, 0o755); err == nil {
				err = w.writeTree(ctx, e.hash, name)
			}
		default:
			err = w.writeBlob(e, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) writeBlob(e treeEntry, name string) error {
	data, err := w.read(e.hash, plumbing.BlobObject)
	if err != nil {
		return err
	}
	if w.bytes += int64(len(data)); w.bytes > w.maxBytes {
		return w.tooLarge(w.maxBytes)
	}
	if e.mode == filemode.Symlink {
		if len(data) == 0 || len(data) >= maxLinkBytes || bytes.IndexByte(data, 0) >= 0 {
			return w.invalid("has the malformed link %s", name)
		}
		w.links[name] = string(data)
		return nil
	}
	if len(data) < maxPointerBytes && bytes.HasPrefix(data, []byte(lfsPointer)) {
		w.unusable[name] = fault.Permanent(fault.Unsupported,
			"%s in %s is a Git LFS pointer, whose content is not fetched; name it in .dockerignore, or give a checkout or an archive that has it", name, w.Name())
	}
	out, err := w.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|fs.FileMode(e.mode)&0o100)
	if err != nil {
		return err
	}
	_, err = out.Write(data)
	return errors.Join(err, out.Close())
}

// Package snapshot fixes a build context. Wherever it comes from, it becomes an
// upload, so that every engine reads one form and no build needs the origin.
package snapshot

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry/verify"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/upload"
)

const (
	// maxReadBytes bounds a file that is read whole, such as a Dockerfile.
	maxReadBytes = 4 << 20
	maxLinkHops  = 16
)

// Opener reads the whole of a file that is neither empty nor a link.
type Opener func(ctx context.Context, file source.File) (io.ReadCloser, error)

// Tree is a context: an upload's listing, and a way to its bytes. Its methods never change it.
type Tree struct {
	Listing source.Listing
	open    Opener
	// added holds, by checksum, the files that [Tree.With] added.
	added map[string][]byte
}

// New returns a tree of a sorted listing whose files have their SHA-256.
func New(listing source.Listing, open Opener) Tree { return Tree{Listing: listing, open: open} }

// OfUpload reads an upload's files through the source for upload://.
func OfUpload(listing source.Listing, src source.Source) Tree {
	uri := upload.URI(listing.Digest())
	return New(listing, func(ctx context.Context, f source.File) (io.ReadCloser, error) {
		return src.Open(ctx, uri, f, 0, f.Size)
	})
}

// OfBundle reads files that are on this disk.
func OfBundle(b *upload.Bundle) Tree {
	return New(b.Listing, func(_ context.Context, f source.File) (io.ReadCloser, error) { return b.Open(f) })
}

// Open reads a listed file that is not a link, and holds it to its checksum.
func (t Tree) Open(ctx context.Context, file source.File) (io.ReadCloser, error) {
	if data, ok := t.added[file.Checksum]; ok {
		return io.NopCloser(bytes.NewReader(data)), nil
	}
	var body io.ReadCloser = http.NoBody
	err := ctx.Err()
	if err == nil && file.Size > 0 {
		body, err = t.open(ctx, file)
	}
	if err != nil {
		return nil, err
	}
	return checkedFile{body, verify.NewReader(body, file.Size, file.Checksum), file.Path}, nil
}

type checkedFile struct {
	io.Closer
	checked io.Reader
	path    string
}

func (f checkedFile) Read(p []byte) (int, error) {
	n, err := f.checked.Read(p)
	if errors.Is(err, verify.ErrMismatch) {
		err = fault.Permanent(fault.ChecksumMismatch, "%s in the build context is not as it was listed (%w): apply again", f.path, err)
	}
	return n, err
}

// Find returns the plain file at a path, following the links that stay in the tree.
func (t Tree) Find(name string) (source.File, bool) {
	if path.IsAbs(name) {
		return source.File{}, false
	}
	at, _ := t.follow(path.Clean(name))
	return t.entry(at)
}

func (t Tree) entry(name string) (source.File, bool) {
	i, ok := slices.BinarySearchFunc(t.Listing.Files, name, func(f source.File, name string) int { return strings.Compare(f.Path, name) })
	if !ok {
		return source.File{}, false
	}
	return t.Listing.Files[i], true
}

// ReadFile reads a small file. If there is none, the error is [fs.ErrNotExist].
func (t Tree) ReadFile(ctx context.Context, name string) ([]byte, error) {
	file, ok := t.Find(name)
	if !ok {
		return nil, fault.Permanent(fault.InvalidBuild, "%s in the build context: %w; check the path, and .dockerignore", name, fs.ErrNotExist)
	}
	if file.Size > maxReadBytes {
		return nil, fault.Permanent(fault.InvalidBuild, "%s in the build context is larger than 4 MiB; check the path", name)
	}
	body, err := t.Open(ctx, file)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

// Select keeps the files for which keep holds.
func (t Tree) Select(keep func(source.File) bool) Tree {
	t.Listing = source.Listing{Files: slices.DeleteFunc(slices.Clone(t.Listing.Files), func(f source.File) bool { return !keep(f) })}
	return t
}

// Sub is what lies under a directory.
func (t Tree) Sub(dir string) Tree {
	prefix, whole := path.Clean(dir)+"/", t
	t = t.Select(func(f source.File) bool { return strings.HasPrefix(f.Path, prefix) })
	for i := range t.Listing.Files {
		t.Listing.Files[i].Path = t.Listing.Files[i].Path[len(prefix):]
	}
	t.open = func(ctx context.Context, f source.File) (io.ReadCloser, error) {
		f.Path = prefix + f.Path
		return whole.open(ctx, f)
	}
	return t
}

// With adds a small file, in place of any at its path.
func (t Tree) With(name string, data []byte) Tree {
	file := source.File{Path: name, Size: int64(len(data)), Checksum: verify.Digest(data)}
	t = t.Select(func(f source.File) bool { return f.Path != name })
	if file.Size > 0 {
		file.Blob = file.Checksum
		added := map[string][]byte{file.Checksum: data}
		maps.Copy(added, t.added)
		t.added = added
	}
	t.Listing = source.Listing{Files: append(t.Listing.Files, file)}.Sorted()
	return t
}

// URI is what the tree is called once it is saved.
func (t Tree) URI() string { return upload.URI(t.Listing.Digest()) }

// Save stores a tree that was made from one which the destination holds.
func (t Tree) Save(ctx context.Context, to upload.Destination) error {
	missing, err := to.Missing(ctx, slices.Sorted(maps.Keys(t.added)))
	if err != nil {
		return err
	}
	for _, digest := range missing {
		if err := to.PutBlob(ctx, digest, int64(len(t.added[digest])), bytes.NewReader(t.added[digest])); err != nil {
			return err
		}
	}
	_, err = to.PutListing(ctx, t.Listing)
	return err
}

// Write puts the files in an empty directory, with modes that no umask changes.
func (t Tree) Write(ctx context.Context, dir string) error {
	if err := t.Listing.Validate(); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	made := map[string]bool{".": true}
	var makeDir func(string) error
	makeDir = func(name string) error {
		if made[name] {
			return nil
		}
		made[name] = true
		return errors.Join(makeDir(path.Dir(name)), root.Mkdir(name, 0o755), root.Chmod(name, 0o755))
	}
	for _, file := range t.Listing.Files {
		if err := makeDir(path.Dir(file.Path)); err != nil {
			return err
		}
		if err := t.writeFile(ctx, root, file); err != nil {
			return err
		}
	}
	return nil
}

func (t Tree) writeFile(ctx context.Context, root *os.Root, file source.File) error {
	if file.Link != "" {
		return root.Symlink(file.Link, file.Path)
	}
	body, err := t.Open(ctx, file)
	if err != nil {
		return err
	}
	defer body.Close()
	out, err := root.OpenFile(file.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if file.Executable {
		mode = 0o755
	}
	_, err = io.Copy(out, body)
	return errors.Join(err, out.Chmod(mode), out.Close())
}

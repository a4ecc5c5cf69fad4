// Package archive unpacks tar and zip files that nobody vouches for. It writes
// each file under a number, so nothing is written by a name or through a link that an archive gives.
package archive

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store/disk"
)

// File is a plain file with its SHA-256.
type File struct {
	source.File
	// At is where its bytes are. A link shares this with its target.
	At string
}

// Unpack writes an archive's files into dir and returns them sorted by path.
// It tells the format by the content. A link becomes the files that it leads to.
// The files are not yet synced.
func Unpack(ctx context.Context, archive, dir string, limits config.Limits) ([]File, error) {
	u := &unpacker{dir: dir}
	if err := u.readFile(ctx, archive, limits); err != nil {
		return nil, err
	}
	files, err := u.flatten()
	if err == nil && len(files) == 0 {
		err = invalid("it holds no files")
	}
	return files, err
}

func (u *unpacker) readFile(ctx context.Context, archive string, limits config.Limits) error {
	in, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	if err := disk.MkdirAll(u.dir); err != nil {
		return err
	}
	byRatio := int64(min(float64(info.Size())*float64(limits.UnpackRatio), 1<<61))
	u.entries = map[string]entry{}
	u.budget = budget{maxFiles: limits.ModelFiles, maxBytes: max(byRatio, min(limits.UnpackBytes, 1<<61))}
	return u.read(ctx, in, info.Size())
}

func invalid(format string, args ...any) error {
	return fault.Permanent(fault.InvalidArchive, format, args...)
}

// budget counts files and bytes against the limits.
type budget struct {
	files, maxFiles int
	bytes, maxBytes int64
}

func (b *budget) spend(files int, bytes int64) error {
	if b.files += files; b.files > b.maxFiles {
		return fault.Permanent(fault.LimitExceeded, "it holds more than %d files; the operator can raise limits.modelFiles", b.maxFiles)
	}
	if bytes < 0 || bytes > b.maxBytes-b.bytes {
		return b.tooLarge()
	}
	b.bytes += bytes
	return nil
}

func (b *budget) tooLarge() error {
	return fault.Permanent(fault.LimitExceeded,
		"it unpacks to more than %d bytes; the operator can raise limits.unpackRatio or limits.unpackBytes", b.maxBytes)
}

// entry is a file, a symbolic link, or else a directory.
type entry struct {
	file *File
	link string
}

func (e entry) isDir() bool { return e == entry{} }

type unpacker struct {
	dir     string
	budget  budget
	entries map[string]entry
	dirs    int
	// asIs keeps executable bits, and links to anywhere.
	asIs bool
	// rooted means that the top has an entry of its own.
	rooted bool
}

// clean returns "." for the archive's top.
func clean(name string) (string, error) {
	cleaned := path.Clean(name)
	if path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") {
		return "", invalid("the path %q leads outside it", name)
	}
	if cleaned != "." && !source.ValidPath(cleaned) {
		return "", invalid("the path %.200q is too long or not UTF-8", name)
	}
	return cleaned, nil
}

// add records an entry and the directories above it. As with tar, a later file replaces an earlier one.
func (u *unpacker) add(name string, e entry) error {
	name, err := clean(name)
	if err != nil {
		return err
	}
	u.rooted = u.rooted || name == "."
	for ; ; name, e = path.Dir(name), (entry{}) {
		old, exists := u.entries[name]
		if (exists || name == ".") && old.isDir() != e.isDir() {
			return invalid("%q is both a directory and a file or link", name)
		}
		u.entries[name] = e
		if exists || name == "." {
			return nil
		}
		if e.isDir() {
			if u.dirs++; u.dirs/4 > u.budget.maxFiles {
				return fault.Permanent(fault.LimitExceeded, "it holds too many directories; the operator can raise limits.modelFiles")
			}
		}
	}
}

func (u *unpacker) addFile(ctx context.Context, name string, size int64, mode fs.FileMode, r io.Reader) error {
	if err := u.budget.spend(1, size); err != nil {
		return err
	}
	f := &File{At: filepath.Join(u.dir, strconv.Itoa(u.budget.files))}
	f.Executable = u.asIs && mode&0o100 != 0
	if err := u.add(name, entry{file: f}); err != nil {
		return err
	}
	// Both formats' readers fail on an entry that differs from its declared size.
	h := sha256.New()
	n, err := disk.Write(f.At, io.TeeReader(content{ctx, r}, h))
	f.Size, f.Checksum = n, fmt.Sprintf("sha256:%x", h.Sum(nil))
	return err
}

func (u *unpacker) addSymlink(name, target string) error {
	if err := u.budget.spend(1, 0); err != nil {
		return err
	}
	if target == "" || path.IsAbs(target) && !u.asIs || len(target) > maxLinkLength || strings.ContainsRune(target, 0) {
		return invalid("the link %q leads outside it", name)
	}
	return u.add(name, entry{link: target})
}

func (u *unpacker) addHardLink(name, target string) error {
	if err := u.budget.spend(1, 0); err != nil {
		return err
	}
	cleaned, err := clean(target)
	if err != nil || u.entries[cleaned].isDir() {
		return invalid("the link %q leads to no file inside it", name)
	}
	return u.add(name, u.entries[cleaned])
}

// content tells a damaged archive apart from a failing disk, and stops with ctx.
type content struct {
	ctx context.Context
	r   io.Reader
}

func (c content) Read(p []byte) (int, error) {
	if err := context.Cause(c.ctx); err != nil {
		return 0, err
	}
	n, err := c.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(c.ctx, err)
	}
	return n, err
}

func damaged(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	_, classified := errors.AsType[*fault.Error](err)
	if _, ofDisk := errors.AsType[*os.PathError](err); classified || ofDisk {
		return err
	}
	return invalid("it is damaged, or not a zip or a tar (plain, gzip, zstd, bzip2 or xz): %w", err)
}

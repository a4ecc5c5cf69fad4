// Package disk writes files that every user can read, whatever the umask, and that survive a power cut.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"
)

// The modes of finished files and of directories. A directory stays writable
// by its owner, who could otherwise not remove it.
const (
	FileMode fs.FileMode = 0o444
	DirMode  fs.FileMode = 0o755
)

// MkdirAll gives DirMode to the directories that it makes, and leaves the others as they are.
func MkdirAll(dir string) error {
	err := os.Mkdir(dir, DirMode)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := MkdirAll(parent); err != nil {
			return err
		}
		err = os.Mkdir(dir, DirMode)
	}
	if err == nil {
		return os.Chmod(dir, DirMode)
	}
	if info, statErr := os.Stat(dir); statErr == nil && info.IsDir() {
		return nil
	}
	return err
}

// Seal makes a written file read-only and durable, and closes it.
func Seal(f *os.File) error {
	return errors.Join(f.Chmod(FileMode), f.Sync(), f.Close())
}

// Write makes a new, sealed file from r and returns its size.
func Write(path string, r io.Reader) (int64, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	n, err := io.Copy(f, r)
	if err != nil {
		f.Close()
		return n, err
	}
	return n, Seal(f)
}

// LinkOrCopy gives a sealed file a second name, or copies it where hard links fail.
func LinkOrCopy(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	f, err := os.Open(from)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = Write(to, f)
	return err
}

// SyncDir makes a directory's entries durable, where the file system can.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.Sync(); err != nil && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// Free returns the bytes that can still be written under dir, or the largest number if that is unknown.
func Free(dir string) int64 {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil || stat.Blocks == 0 {
		return math.MaxInt64
	}
	return int64(min(float64(stat.Bavail)*float64(stat.Bsize), 1<<62))
}

// TryLock takes a lock that ends when f is closed or the process dies. It reports false if another holds it.
func TryLock(f *os.File) (bool, error) {
	err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, syscall.EINTR) {
		return false, nil
	}
	return err == nil, err
}

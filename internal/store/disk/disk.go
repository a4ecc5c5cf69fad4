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
	"time"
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

// Seal makes a written file read-only, and closes it. It is durable only after Sync.
func Seal(f *os.File) error {
	return errors.Join(f.Chmod(FileMode), f.Close())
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
	StartWriting(f, 0, n)
	return n, Seal(f)
}

// LinkOrCopy gives a sealed file a second name. Where hard links fail it makes
// a durable copy, with the same modification time.
func LinkOrCopy(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	f, err := os.Open(from)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if _, err := Write(to, f); err != nil {
		return err
	}
	if err := os.Chtimes(to, time.Time{}, info.ModTime()); err != nil {
		return err
	}
	return Sync(to)
}

// Used returns the bytes that a file takes, which leaves out its holes. It is 0 if there is no file.
func Used(path string) int64 {
	var stat syscall.Stat_t
	if err := syscall.Lstat(path, &stat); err != nil {
		return 0
	}
	return min(stat.Blocks*512, stat.Size)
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
func TryLock(f *os.File) (bool, error) { return flock(f, syscall.LOCK_EX) }

// Unlocked reports whether nobody else holds f's lock. Callers that ask at the same time do not see each other.
func Unlocked(f *os.File) (bool, error) {
	if ok, err := flock(f, syscall.LOCK_SH); !ok {
		return false, err
	}
	return flock(f, syscall.LOCK_UN)
}

func flock(f *os.File, how int) (bool, error) {
	err := syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, syscall.EINTR) {
		return false, nil
	}
	return err == nil, err
}

package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/slipway-ml/slipway/internal/store/disk"
)

// sealedAt is the modification time of every stored file, so that any write shows. It is in 2001, which zip can hold.
const sealedAt = 1_000_000_000

func stamp(path string) error { return os.Chtimes(path, time.Time{}, time.Unix(sealedAt, 0)) }

// unchanged leaves out the mode, which Kubernetes rewrites for a pod's fsGroup.
func unchanged(info fs.FileInfo, size int64) bool {
	return info.Mode().IsRegular() && info.Size() == size && info.ModTime().Unix() == sealedAt
}

// FilePath is where the content with this SHA-256 (in hex) is kept, if it is.
func (s *Store) FilePath(sum string) string { return s.path("files", sum[:2], sum) }

// File returns the path of the content with this SHA-256 (in hex) and size, if it is stored and unchanged.
func (s *Store) File(sum string, size int64) (path string, ok bool) {
	if !validSum(sum) || s.protect(sum) != nil {
		return "", false
	}
	path = s.FilePath(sum)
	info, err := os.Lstat(path)
	return path, err == nil && unchanged(info, size)
}

// Recover is like File, but reads a file that looks changed, and takes it back
// if its bytes are right, as they are after a touch or a copy of the store.
func (s *Store) Recover(ctx context.Context, sum string, size int64) (path string, ok bool) {
	if path, ok = s.File(sum, size); ok || path == "" {
		return path, ok
	}
	before, err := os.Lstat(path)
	if err != nil || !before.Mode().IsRegular() || before.Size() != size || sumOf(ctx, path) != sum {
		return path, false
	}
	after, err := os.Lstat(path)
	return path, err == nil && after.ModTime().Equal(before.ModTime()) && os.Chmod(path, disk.FileMode) == nil && stamp(path) == nil
}

// sumOf is empty if the file cannot be read.
func sumOf(ctx context.Context, path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	defer context.AfterFunc(ctx, func() { f.Close() })()
	h := sha256.New()
	if _, err := io.Copy(h, f); err != nil {
		return ""
	}
	return hex.EncodeToString(h.Sum(nil))
}

// Sealed is a finished file under a claim's path, whose SHA-256 (in hex) the caller has computed.
type Sealed struct {
	Path string
	Sum  string
	Size int64
}

// Add takes one sealed file and returns where it is kept.
func (s *Store) Add(sealed, sum string, size int64) (string, error) {
	return s.FilePath(sum), s.AddAll([]Sealed{{sealed, sum, size}})
}

// AddAll takes sealed files, and syncs them together before any gets its name.
// One replaces a stored file that has changed, which stays as it is for those who have it open.
func (s *Store) AddAll(files []Sealed) error {
	var fresh []Sealed
	var paths []string
	taken := map[string]bool{}
	for _, f := range files {
		if taken[f.Sum] {
			continue
		}
		taken[f.Sum] = true
		if err := s.protect(f.Sum); err != nil {
			return err
		}
		if info, err := os.Lstat(s.FilePath(f.Sum)); err == nil && unchanged(info, f.Size) {
			continue
		}
		if err := stamp(f.Path); err != nil {
			return err
		}
		fresh, paths = append(fresh, f), append(paths, f.Path)
	}
	if err := disk.Sync(paths...); err != nil {
		for _, path := range paths {
			os.Remove(path) // It would read back well from memory, and so must not be resumed.
		}
		return err
	}
	for _, f := range fresh {
		if err := disk.MkdirAll(filepath.Dir(s.FilePath(f.Sum))); err != nil {
			return err
		}
		if err := os.Rename(f.Path, s.FilePath(f.Sum)); err != nil {
			return err
		}
	}
	return nil
}

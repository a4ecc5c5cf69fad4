package upload

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/store/disk"
)

const scratchPrefix = "slipway-context-"

// Scratch is a temporary directory. It is locked while in use, so that the next
// one can tell what a killed process left, and remove it.
type Scratch struct {
	Path string
	lock *os.File
}

// NewScratch makes one under the system's temporary directory.
func NewScratch() (*Scratch, error) {
	sweep()
	for {
		dir, err := os.MkdirTemp("", scratchPrefix)
		if err != nil {
			return nil, fault.Transient(fault.NoSpace, "a build context needs a temporary directory: %w; set TMPDIR to one that can be written", err)
		}
		lock, err := os.Open(dir)
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		// Another's sweep may have come before the lock. A file system with no locks is never swept.
		locked, lockErr := disk.TryLock(lock)
		if _, err := os.Stat(dir); err == nil && (locked || lockErr != nil) {
			return &Scratch{Path: dir, lock: lock}, nil
		}
		lock.Close()
	}
}

// Close removes the directory. It does nothing on nil.
func (s *Scratch) Close() error {
	if s == nil {
		return nil
	}
	defer s.lock.Close()
	return os.RemoveAll(s.Path)
}

// sweep leaves what it cannot remove to the next.
func sweep() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), scratchPrefix) {
			continue
		}
		dir, err := os.OpenFile(filepath.Join(os.TempDir(), entry.Name()), os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
		if err != nil {
			continue
		}
		if locked, _ := disk.TryLock(dir); locked {
			_ = os.RemoveAll(dir.Name())
		}
		dir.Close()
	}
}

// Close removes the temporary files, if the bundle has any. It cannot be read afterwards.
func (b *Bundle) Close() error { return b.scratch.Close() }

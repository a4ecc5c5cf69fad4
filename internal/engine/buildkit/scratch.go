package buildkit

import (
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	scratchPrefix = "slipway-daemon-build-"
	lockFile      = "in-use"
)

// scratchDir makes a directory for one build's context, and removes those that a killed builder left.
func scratchDir(parent string) (dir string, remove func(), err error) {
	others, _ := filepath.Glob(filepath.Join(parent, scratchPrefix+"*"))
	for _, other := range others {
		// A new one may not be locked yet.
		if info, err := os.Lstat(other); err == nil && info.IsDir() && time.Since(info.ModTime()) > time.Minute {
			lock := flock.New(filepath.Join(other, lockFile), flock.SetFlag(os.O_RDONLY))
			if free, _ := lock.TryLock(); free {
				_, _ = os.RemoveAll(other), lock.Unlock() // What stays is tried again next time.
			}
		}
	}
	if dir, err = os.MkdirTemp(parent, scratchPrefix); err != nil {
		return "", nil, err
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	remove = func() { _, _ = os.RemoveAll(dir), lock.Unlock() }
	if err := lock.Lock(); err != nil {
		remove()
		return "", nil, err
	}
	return dir, remove, nil
}

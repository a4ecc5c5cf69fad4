// Package filesum remembers the SHA-256 of large local files, so that an edit
// of the code does not read all the weights beside it again.
package filesum

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/slipway-ml/slipway/internal/source"
)

const (
	minBytes = 32 << 20
	// settled is more than the coarsest clock of a file system. A younger file could change again within the same tick.
	settled = 3 * time.Second
)

// Of returns what compute does, which is the file's sha256:HEX, or what it did
// while the file was as it is. Where nothing can be remembered, it just computes.
func Of(f *os.File, compute func() (string, error)) (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return compute()
	}
	return cache{dir: filepath.Join(dir, "slipway", "sums"), now: time.Now()}.of(f, compute)
}

type cache struct {
	dir string
	now time.Time
}

func (c cache) of(f *os.File, compute func() (string, error)) (string, error) {
	name, stamp, ok := c.identify(f)
	if !ok {
		return compute()
	}
	entry := filepath.Join(c.dir, name)
	known, _ := os.ReadFile(entry)
	if sum, ok := strings.CutPrefix(string(known), stamp); ok && source.ValidChecksum(sum) {
		return sum, nil
	}
	sum, err := compute()
	if _, after, _ := c.identify(f); err == nil && after == stamp && os.MkdirAll(c.dir, 0o700) == nil {
		_ = renameio.WriteFile(entry, []byte(stamp+sum), 0o600, renameio.WithTempDir(c.dir)) // It only saves time.
	}
	return sum, err
}

// identify goes by the time of the last change too, which unlike that of modification no program can set back.
func (c cache) identify(f *os.File) (name, stamp string, ok bool) {
	var st unix.Stat_t
	if unix.Fstat(int(f.Fd()), &st) != nil || st.Size < minBytes || st.Ctim.Sec == 0 || c.now.Sub(time.Unix(st.Ctim.Unix())) < settled {
		return "", "", false
	}
	return fmt.Sprintf("%x-%x", st.Dev, st.Ino), fmt.Sprintf("%q %d %d %d ", f.Name(), st.Size, st.Mtim.Nano(), st.Ctim.Nano()), true
}

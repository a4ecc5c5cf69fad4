package transfer

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway-ml/slipway/internal/store"
)

// Written returns the bytes in the partial files of a store or a destination, by their journals where they have one.
func Written(dir string) (bytes int64) {
	paths, _ := filepath.Glob(dir + "/*/*")
	for _, path := range paths {
		info, err := os.Stat(path)
		if _, noJournal := os.Stat(path + store.JournalSuffix); noJournal == nil {
			bytes += journaled(path)
		} else if err == nil && info.Size() > 4096 && !strings.HasSuffix(path, store.JournalSuffix) {
			bytes += info.Size()
		}
	}
	return bytes
}

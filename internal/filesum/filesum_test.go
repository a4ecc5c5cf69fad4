package filesum

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway-ml/slipway/internal/testkit"
)

func TestASumIsRememberedOnlyWhileItsFileIsAsItWas(t *testing.T) {
	f, err := os.Create(filepath.Join(t.TempDir(), "weights"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if err := f.Truncate(minBytes); err != nil {
		t.Fatal(err)
	}
	c, reads := cache{dir: t.TempDir(), now: time.Now()}, 0
	wantRead := func(want int, when string) {
		t.Helper()
		sum, err := c.of(f, func() (string, error) {
			reads++
			return fmt.Sprintf("sha256:%064d", reads), nil
		})
		if err != nil || sum != fmt.Sprintf("sha256:%064d", want) {
			t.Fatalf("%s: got %s and %v, want the sum of read %d", when, sum, err, want)
		}
	}
	wantRead(1, "a new file")
	wantRead(2, "one that may still be changing")
	c.now = c.now.Add(time.Hour)
	wantRead(3, "one that has settled")
	wantRead(3, "the same again")

	var before, after unix.Stat_t
	testkit.Eventually(t, "a write with the old size and modification time", func() error {
		if before.Size == 0 {
			_ = unix.Fstat(int(f.Fd()), &before)
		}
		_, err := f.WriteAt([]byte("x"), 0)
		err = errors.Join(err, os.Chtimes(f.Name(), time.Time{}, time.Unix(before.Mtim.Unix())), unix.Fstat(int(f.Fd()), &after))
		if err == nil && after.Ctim == before.Ctim {
			err = errors.New("the file system's clock has not moved")
		}
		return err
	})
	wantRead(4, "one that was written and dated back")
}

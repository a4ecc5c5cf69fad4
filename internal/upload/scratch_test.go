package upload_test

import (
	"os"
	"path/filepath"
	"testing"

	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/upload"
)

func TestWhatAKilledProcessLeftIsSweptAndNothingElse(t *testing.T) {
	temporary := write(t, t.TempDir(), map[string]string{"slipway-context-1/tree/a": "abandoned", "other/a": "not ours"})
	t.Setenv("TMPDIR", temporary)
	inUse := rt.Must(upload.NewScratch())
	defer inUse.Close()
	if err := rt.Must(upload.NewScratch()).Close(); err != nil {
		t.Fatal(err)
	}
	if left := rt.Must(os.ReadDir(temporary)); len(left) != 2 || left[0].Name() != "other" || left[1].Name() != filepath.Base(inUse.Path) {
		t.Errorf("there are %v", left)
	}
}

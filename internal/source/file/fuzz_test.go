package file_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/file"
)

// However a path is spelled, only what lies under a root is listed or read.
func FuzzRoots(f *testing.F) {
	dir := f.TempDir()
	root := filepath.Join(dir, "root")
	if err := errors.Join(
		os.MkdirAll(root+"/d", 0o755), os.Mkdir(root+"2", 0o755),
		os.WriteFile(root+"/d/a", []byte("in"), 0o644), os.WriteFile(root+"2/a", []byte("no"), 0o644),
		os.Symlink("../root2", root+"/out"), os.Symlink("d", root+"/in"), os.Symlink("loop", root+"/loop"),
	); err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{"/d", "/in/a", "2/a", "/out/a", "/%2e%2e/root2", "/out/../root2/a", "/loop", "/d/%"} {
		f.Add(seed, "../../root2/a")
	}
	f.Add("", "out/a")
	f.Fuzz(func(t *testing.T, rest, name string) {
		src, uri := file.New([]string{root}, 10), "file://"+root+rest
		listing, _ := src.Resolve(t.Context(), uri)
		// A listing comes back from a store, so Open may not trust it.
		for _, listed := range append(listing.Files, source.File{Path: name, Size: 2}) {
			r, err := src.Open(t.Context(), uri, listed, 0, listed.Size)
			if err != nil {
				if listed.Checksum != "" {
					t.Errorf("%q lists %s, which cannot be read: %v", rest, listed.Path, err)
				}
				continue
			}
			if content, err := io.ReadAll(r); errors.Join(err, r.Close()) != nil || string(content) != "in" {
				t.Errorf("%q and %q give %q (%v)", rest, listed.Path, content, err)
			}
		}
	})
}

package source_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/source"
)

// A client writes an upload's listing, whose files must fit under one directory.
func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"format":1,"files":[{"path":"a","size":0,"link":"b"},{"path":"a-","size":2,"version":"v"},{"path":"b/c","size":1}],"layers":{"root":"m"}}`))
	f.Add([]byte(`{"format":1,"files":[{"path":"a","size":9223372036854775807},{"path":"a/b","size":1}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		listing, err := source.Decode(data)
		if err != nil {
			return
		}
		for i, file := range listing.Files {
			if !filepath.IsLocal(file.Path) || listing.Bytes() < file.Size || file.Size < 0 {
				t.Errorf("%+v is taken", file)
			}
			for _, earlier := range listing.Files[:i] {
				if strings.HasPrefix(filepath.Clean(file.Path)+"/", filepath.Clean(earlier.Path)+"/") {
					t.Errorf("%q collides with %q", file.Path, earlier.Path)
				}
			}
		}
		if again, err := source.Decode(listing.Encode()); err != nil || again.Digest() != listing.Digest() {
			t.Errorf("%s is not read back (%v)", listing.Encode(), err)
		}
	})
}

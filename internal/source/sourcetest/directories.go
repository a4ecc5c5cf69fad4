package sourcetest

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

// ManyFiles is the most files that RunDirectories puts in one directory. A
// stand-in with smaller pages has its paging checked.
const ManyFiles = 25

// RunDirectories checks the contract of a source that has directories.
func RunDirectories(t *testing.T, o Origin) {
	// fill puts the files, each holding its own name, and returns them by their path in dir.
	fill := func(dir string, paths ...string) map[string][]byte {
		files := map[string][]byte{}
		for _, p := range paths {
			files[p] = []byte(dir + "/" + p)
			o.Put(dir+"/"+p, files[p])
		}
		return files
	}

	t.Run("ends a directory at a slash", func(t *testing.T) {
		want := fill("m", "a.bin")
		fill("m-hf", "b.bin")
		o.Put("m.txt", []byte("beside"))
		WantFiles(t, o.Source, o.Dir("m"), want)
		WantFiles(t, o.Source, o.Dir("m/"), want)
	})
	t.Run("skips markers and keeps empty files", func(t *testing.T) {
		if o.Markers {
			o.Put("marked/", nil)
			o.Put("marked/1/", nil)
			o.Put("marked/2/", nil)
		}
		o.Put("marked/1/__init__.py", nil)
		WantFiles(t, o.Source, o.Dir("marked"), map[string][]byte{"1/__init__.py": nil})
	})
	t.Run("names a mistyped or empty directory", func(t *testing.T) {
		fill("spelt", "a.bin")
		if o.Markers {
			o.Put("hollow/", nil)
		}
		for _, name := range []string{"spel", "spel/", "spelt/a", "hollow"} {
			_, err := o.Source.Resolve(t.Context(), o.Dir(name))
			WantFault(t, err, fault.KindPermanent, fault.SourceNotFound, source.Redact(o.Dir(name)))
		}
	})
	t.Run("refuses a filter that matches nothing", func(t *testing.T) {
		listing := WantFiles(t, o.Source, o.Dir("filtered"), fill("filtered", "a.bin"))
		_, err := listing.Filter([]string{"*.gguf"}, nil)
		WantFault(t, err, fault.KindPermanent, fault.SourceNotFound, "*.gguf", "a.bin")
	})
	t.Run("keeps nested paths and odd names", func(t *testing.T) {
		want := fill("deep/er", "a.b", "a/b/c.bin", "a/d.bin", "er", "näme one+two&%41=.bin", ".hidden")
		WantFiles(t, o.Source, o.Dir("deep/er"), want)
	})
	t.Run("tells a file from a directory with a file of its name", func(t *testing.T) {
		want := fill("twin", "twin")
		WantFiles(t, o.Source, o.Dir("twin"), want)
	})
	t.Run("lists a single file under its base name", func(t *testing.T) {
		o.Put("single/model.bin.index", []byte("beside"))
		uri := o.Put("single/model.bin", []byte("alone"))
		WantFiles(t, o.Source, uri, map[string][]byte{"model.bin": []byte("alone")})
	})
	t.Run("lists every page", func(t *testing.T) {
		var paths []string
		for i := range ManyFiles {
			paths = append(paths, fmt.Sprintf("%d/shard %02d+.bin", i%3, i))
		}
		want := fill("many", paths...)
		first := WantFiles(t, o.Source, o.Dir("many"), want)
		if again := WantFiles(t, o.Source, o.Dir("many"), want); again.Digest() != first.Digest() {
			t.Error("the same files were pinned differently")
		}
	})
}

// WantFiles ends the test unless uri resolves to exactly these files, each
// readable and true to its checksum. It returns the listing.
func WantFiles(t testing.TB, src source.Source, uri string, want map[string][]byte) source.Listing {
	t.Helper()
	listing, err := src.Resolve(t.Context(), uri)
	if err == nil {
		err = listing.Validate()
	}
	if err != nil {
		t.Fatalf("resolving %s: %v", uri, err)
	}
	var paths []string
	for _, f := range listing.Files {
		paths = append(paths, f.Path)
	}
	if wanted := slices.Sorted(maps.Keys(want)); !slices.Equal(paths, wanted) {
		t.Fatalf("%s lists %q, want %q", uri, paths, wanted)
	}
	for _, f := range listing.Files {
		wantBytes(t, src, uri, f, want[f.Path])
	}
	return listing
}

func wantBytes(t testing.TB, src source.Source, uri string, f source.File, want []byte) {
	t.Helper()
	got, err := Read(t, src, uri, f, 0, f.Size)
	if err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%+v: read %d bytes that are not the %d wanted, error %v", f, len(got), len(want), err)
	}
	if algorithm, sum, ok := strings.Cut(f.Checksum, ":"); ok {
		h := source.NewHash(algorithm, f.Size)
		h.Write(want)
		if actual := hex.EncodeToString(h.Sum(nil)); actual != sum {
			t.Fatalf("%s is pinned as %s, and its bytes give %s", f.Path, f.Checksum, actual)
		}
	}
}

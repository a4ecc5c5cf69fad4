// Package sourcetest holds the contract that every source must meet.
package sourcetest

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

// Origin is a source, and a place that it reads which the contract can change.
type Origin struct {
	Source source.Source
	// Put makes or replaces a file, and returns its URI.
	Put func(name string, data []byte) (uri string)
	// Remove deletes a file that Put made.
	Remove func(name string)
	// Dir returns the URI of a directory, whether or not it exists. Only RunDirectories uses it.
	Dir func(name string) (uri string)
	// Markers means that Put takes a name that ends in a slash, and makes a directory marker of it.
	Markers bool
}

// Run checks the contract.
func Run(t *testing.T, o Origin) {
	data := Bytes(1, 300_000)

	t.Run("lists a file under its name, exactly and repeatably", func(t *testing.T) {
		uri := o.Put("näme one.bin", data)
		listing := source.Listing{Files: []source.File{Pin(t, o.Source, uri)}}
		if f := listing.Files[0]; f.Path != "näme one.bin" || f.Size != int64(len(data)) || !listing.Exact() {
			t.Errorf("pinned %+v", f)
		}
		if _, err := source.Decode(listing.Encode()); err != nil {
			t.Error(err)
		}
		if again := Pin(t, o.Source, uri); again != listing.Files[0] {
			t.Errorf("pinned %+v, then %+v", listing.Files[0], again)
		}
	})
	t.Run("reads any range", func(t *testing.T) {
		uri := o.Put("ranges.bin", data)
		f := Pin(t, o.Source, uri)
		for _, r := range [][2]int64{{0, f.Size}, {0, 1}, {100_000, 70_000}, {1, f.Size - 1}, {f.Size - 1, 1}, {f.Size, 0}} {
			if got, err := Read(t, o.Source, uri, f, r[0], r[1]); err != nil || !bytes.Equal(got, data[r[0]:r[0]+r[1]]) {
				t.Errorf("%d bytes from %d: got %d bytes, error %v", r[1], r[0], len(got), err)
			}
		}
	})
	t.Run("keeps an empty file", func(t *testing.T) {
		uri := o.Put("__init__.py", nil)
		f := Pin(t, o.Source, uri)
		if got, err := Read(t, o.Source, uri, f, 0, 0); f.Size != 0 || len(got) != 0 || err != nil {
			t.Errorf("pinned %+v, read %q, error %v", f, got, err)
		}
	})
	t.Run("pins other bytes of the same size differently", func(t *testing.T) {
		before := Pin(t, o.Source, o.Put("same.bin", []byte("one")))
		uri := o.Put("same.bin", []byte("two"))
		if Pin(t, o.Source, uri) == before {
			t.Errorf("both are pinned as %+v", before)
		}
		if before.Retained {
			wantBytes(t, o.Source, uri, before, []byte("one"))
		} else if before.Checksum == "" { // Else the reader can tell.
			_, err := Read(t, o.Source, uri, before, 0, 3)
			WantFault(t, err, fault.KindPermanent, fault.SourceChanged)
		}
	})
	t.Run("refuses a file whose size changed", func(t *testing.T) {
		f := Pin(t, o.Source, o.Put("resized.bin", data))
		uri := o.Put("resized.bin", data[:10])
		if f.Retained {
			wantBytes(t, o.Source, uri, f, data)
			return
		}
		for _, offset := range []int64{0, 5, 1000} {
			_, err := Read(t, o.Source, uri, f, offset, f.Size-offset)
			WantFault(t, err, fault.KindPermanent, fault.SourceChanged)
		}
	})
	t.Run("names a missing file", func(t *testing.T) {
		uri := o.Put("gone.bin", data)
		f := Pin(t, o.Source, uri)
		o.Remove("gone.bin")
		_, err := o.Source.Resolve(t.Context(), uri)
		WantFault(t, err, fault.KindPermanent, fault.SourceNotFound, uri)
		got, err := Read(t, o.Source, uri, f, 0, f.Size)
		if f.Retained && err == nil && bytes.Equal(got, data) {
			return // A version may outlive its name.
		}
		WantFault(t, err, fault.KindPermanent, fault.SourceNotFound, uri)
	})
}

// Bytes returns the same random bytes for the same seed.
func Bytes(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// Pin resolves a URI that names one file.
func Pin(t testing.TB, src source.Source, uri string) source.File {
	t.Helper()
	listing, err := src.Resolve(t.Context(), uri)
	if err != nil || len(listing.Files) != 1 {
		t.Fatalf("resolving %s: %+v, error %v", uri, listing, err)
	}
	return listing.Files[0]
}

// Read returns a range of a file.
func Read(t testing.TB, src source.Source, uri string, f source.File, offset, length int64) ([]byte, error) {
	r, err := src.Open(t.Context(), uri, f, offset, length)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// WantFault ends the test unless err is of this kind and reason, and mentions each of words.
func WantFault(t testing.TB, err error, kind fault.Kind, reason fault.Reason, words ...string) {
	t.Helper()
	f, ok := errors.AsType[*fault.Error](err)
	if !ok {
		t.Fatalf("want %s, got %v", reason, err)
	}
	if f.Kind != kind || f.Reason != reason {
		t.Fatalf("want %s of kind %d, got %s of kind %d: %v", reason, kind, f.Reason, f.Kind, err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("%q does not mention %q", err, word)
		}
	}
}

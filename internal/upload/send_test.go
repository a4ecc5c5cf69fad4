package upload_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
)

func TestOnlyWhatChangedIsSent(t *testing.T) {
	reg := rt.Start(t)
	large := strings.Repeat("x", 1<<20)
	files := map[string]string{"large": large, "same-large": large}
	for i := range 2000 {
		files[fmt.Sprintf("pkg%d/f%d.py", i%20, i)] = fmt.Sprint(i)
	}
	dir := write(t, t.TempDir(), files)
	send := func() (blobs int, bytes int64) {
		t.Helper()
		bundle := rt.Must(scan(dir, limits))
		var done int64
		uri, err := bundle.Send(t.Context(), reg.Client.Artifacts("a"), func(d, total int64) { done, bytes = d, total })
		if err != nil || uri != "upload://"+bundle.Listing.Digest() || done != bytes {
			t.Fatalf("got %s, %v after %d of %d bytes", uri, err, done, bytes)
		}
		return reg.Requests().Count("PUT", "/blobs/"), bytes
	}
	if blobs, bytes := send(); blobs > 20 || bytes > 1<<20+8000 {
		t.Errorf("sent %d blobs, %d bytes", blobs, bytes)
	}
	if blobs, _ := send(); blobs != 0 {
		t.Errorf("the same files again: %d blobs", blobs)
	}
	for _, name := range []string{"pkg7/f7.py", "pkg3/new.py"} {
		write(t, dir, map[string]string{name: "a line that is longer than before"})
		if blobs, _ := send(); blobs != 2 {
			t.Errorf("writing %s sent %d blobs, want one pack and the listing", name, blobs)
		}
	}
}

func TestGrowthMovesNoOtherBoundary(t *testing.T) {
	files := map[string]string{}
	for i := range 60 {
		files[fmt.Sprint("f", i)] = strings.Repeat(fmt.Sprintf("%04d", i), 50<<10)
	}
	dir := write(t, t.TempDir(), files)
	before := rt.Must(scan(dir, limits)).Listing.Files
	write(t, dir, map[string]string{"f0": strings.Repeat("x", 500<<10)})
	packs := map[string]bool{}
	for i, file := range rt.Must(scan(dir, limits)).Listing.Files {
		packs[file.Blob] = true
		if before[i].Blob != before[0].Blob && file != before[i] {
			t.Errorf("%s moved", file.Path)
		}
	}
	if len(packs) < 6 {
		t.Errorf("12 MiB went into %d packs", len(packs))
	}
}

func TestFileChangesAfterTheScan(t *testing.T) {
	reg := rt.Start(t)
	for _, content := range []string{"small", strings.Repeat("x", 1<<20)} {
		for _, changed := range []string{"X" + content[1:], content + "!", content[1:], ""} {
			dir := write(t, t.TempDir(), map[string]string{"a": "neighbour", "moving": content})
			bundle := rt.Must(scan(dir, limits))
			write(t, dir, map[string]string{"moving": changed})
			if changed == "" {
				check(t, os.Remove(dir+"/moving"))
			}
			_, err := bundle.Send(t.Context(), reg.Client.Artifacts("a"), nil)
			rt.WantFault(t, err, fault.KindPermanent, fault.SourceChanged, "moving changed")
		}
	}
	if n := reg.Requests().Count("PUT", "/manifests/"); n > 0 {
		t.Errorf("%d listings were stored", n)
	}
}

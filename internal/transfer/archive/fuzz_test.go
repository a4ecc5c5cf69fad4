package archive_test

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/transfer/archive"
)

var tight = config.Limits{ModelFiles: 8, UnpackRatio: 2, UnpackBytes: 10_000}

// FuzzBytes damages whole archives, and so reaches the readers of formats and compressions.
func FuzzBytes(f *testing.F) {
	const entries = "d/ d/a=1 l>d/a h+d/a"
	f.Add(tarOf(entries))
	f.Add(gzipped(tarOf("a=" + strings.Repeat("x", 20_000))))
	f.Add(zipOf("d/ d/a=1 l>d/a"))
	f.Add(compress(tarOf(entries), func(w io.Writer) io.WriteCloser { return must(zstd.NewWriter(w)) }))
	f.Add(compress(tarOf(entries), func(w io.Writer) io.WriteCloser { return must(xz.NewWriter(w)) }))
	f.Add(must(os.ReadFile("testdata/model.tar.bz2")))
	f.Add(xzWithDictionary(tarOf(entries), 40))
	f.Fuzz(func(t *testing.T, data []byte) { confined(t, data) })
}

// FuzzEntries makes sound archives of any names and links, which a header's checksum keeps FuzzBytes from doing.
func FuzzEntries(f *testing.F) {
	for _, seed := range []string{
		"top/ top/a=1 top/l>a h+top/a", "../a=1", "l>../../../beside l/a=1", "l>../../../beside/a l=2", "h+../../beside/a",
		"a>b b>a", "d/a=1 d/l>.. x>d/l/d", "d/a=1 | d/.wh.a= d/b>/d/c | d/.wh..wh..opq= d/c=3", `..\a=1 dev!`,
		strings.Repeat("n", 300) + "=1", "l>" + strings.Repeat("n/", 2048), strings.Repeat(strings.Repeat("n", 200)+"/", 20) + strings.Repeat("n", 70) + "=1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, entries string) {
		var layers [][]byte
		for text := range strings.SplitSeq(entries, "|") {
			asTar, asZip, ok := archivesOf(text)
			if !ok {
				return
			}
			if layers = append(layers, asTar); len(layers) == 1 {
				confined(t, asTar)
				confined(t, asZip)
			}
		}
		for _, root := range []string{"", "d"} {
			inSandbox(t, layers, func(stored []archive.File, out string) ([]archive.File, error) {
				listing := source.Listing{Layers: &source.Layers{Root: root}}
				for _, layer := range stored {
					listing.Files = append(listing.Files, layer.File)
				}
				return archive.Assemble(t.Context(), listing, stored, out, tight)
			})
		}
	})
}

// archivesOf takes what tarOf does, and reports false for what no archive can hold.
func archivesOf(entries string) (asTar, asZip []byte, ok bool) {
	defer func() { ok = recover() == nil }()
	return tarOf(entries), zipOf(entries), true
}

func confined(t *testing.T, data []byte) {
	inSandbox(t, [][]byte{data}, func(stored []archive.File, out string) ([]archive.File, error) {
		return archive.Unpack(t.Context(), stored[0].At, out, tight)
	})
	inSandbox(t, [][]byte{data}, func(stored []archive.File, out string) ([]archive.File, error) {
		tree, err := archive.Extract(t.Context(), stored[0].At, out, tight)
		if err == nil && (!strings.HasPrefix(tree, out+"/") || !must(os.Lstat(tree)).IsDir()) {
			t.Errorf("the context is at %s", tree)
		}
		return nil, err
	})
}

// inSandbox wants unpack to write only under out, to stay within the limits, and to refuse for good or describe its files truly.
func inSandbox(t *testing.T, archives [][]byte, unpack func(stored []archive.File, out string) ([]archive.File, error)) {
	t.Helper()
	top := must(os.MkdirTemp("", "archive-"))
	defer os.RemoveAll(top)
	out := top + "/a/out"
	must(0, os.MkdirAll(out, 0o755))
	must(0, os.Mkdir(top+"/beside", 0o755))
	must(0, os.WriteFile(top+"/beside/a", []byte("beside"), 0o644))
	var stored []archive.File
	var size int64
	for i, data := range archives {
		f := archive.File{File: source.File{Path: fmt.Sprintf("%04d", i), Size: int64(len(data)), Layer: true}, At: fmt.Sprint(top, "/", i)}
		must(0, os.WriteFile(f.At, data, 0o644))
		stored, size = append(stored, f), size+f.Size
	}
	outside, _ := survey(top, out)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	files, err := unpack(stored, out)
	runtime.ReadMemStats(&after)

	allowed := max(size*tight.UnpackRatio, tight.UnpackBytes)
	// Extract holds each file twice for a while.
	if now, written := survey(top, out); now != outside || written > 2*allowed {
		t.Errorf("%d bytes were written, and outside there was\n%s\nand is\n%s", written, outside, now)
	}
	if took := after.TotalAlloc - before.TotalAlloc; took > 512<<20 {
		t.Errorf("%d bytes took %d MiB of memory", size, took>>20)
	}
	// Extract's caller explains a name that is too long for the file system.
	if err != nil && fault.Of(err).Kind != fault.KindPermanent && !errors.Is(err, syscall.ENAMETOOLONG) {
		t.Errorf("%v would be retried", err)
	}
	var listing source.Listing
	for _, f := range files {
		content := must(os.ReadFile(f.At))
		if filepath.Dir(f.At) != out || f.Link != "" || f.Size != int64(len(content)) || f.Checksum != fmt.Sprintf("sha256:%x", sha256.Sum256(content)) {
			t.Errorf("%+v holds %q", f, content)
		}
		listing.Files = append(listing.Files, f.File)
	}
	if err := listing.Validate(); err != nil || len(files) > tight.ModelFiles || listing.Bytes() > allowed {
		t.Errorf("got %+v (%v)", listing.Files, err)
	}
}

// survey describes what lies outside out, and adds up the files in it. It follows no link.
func survey(top, out string) (outside string, inside int64) {
	_ = filepath.Walk(top, func(name string, info fs.FileInfo, err error) error {
		switch {
		case err != nil: // Only a path that is too long, which lies inside.
		case !strings.HasPrefix(name+"/", out+"/"):
			outside += fmt.Sprintln(name, info.Mode(), info.Size(), info.ModTime())
		case info.Mode().IsRegular():
			inside += info.Size()
		}
		return nil
	})
	return outside, inside
}

// xzWithDictionary has its first block ask for a dictionary of the given code, of which 40 is the largest: 4 GiB.
func xzWithDictionary(data []byte, code byte) []byte {
	packed := compress(data, func(w io.Writer) io.WriteCloser { return must(xz.NewWriter(w)) })
	header := packed[12:24]
	header[4] = code
	binary.LittleEndian.PutUint32(header[8:], crc32.ChecksumIEEE(header[:8]))
	return packed
}

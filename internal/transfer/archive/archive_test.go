package archive_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/internal/transfer/archive"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tarOf takes entries written as file=content, dir/, symlink>target, hardlink+target or device!.
func tarOf(entries string) []byte {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	for entry := range strings.FieldsSeq(entries) {
		h, content := &tar.Header{Name: entry, Typeflag: tar.TypeDir}, ""
		if i := strings.IndexAny(entry, "=>+!"); i >= 0 {
			h.Name = entry[:i]
			h.Typeflag = map[byte]byte{'=': tar.TypeReg, '>': tar.TypeSymlink, '+': tar.TypeLink, '!': tar.TypeChar}[entry[i]]
			if h.Typeflag == tar.TypeReg {
				content, h.Size = entry[i+1:], int64(len(entry[i+1:]))
			} else {
				h.Linkname = entry[i+1:]
			}
		}
		must(0, w.WriteHeader(h))
		must(io.WriteString(w, content))
	}
	w.Close()
	return buf.Bytes()
}

func zipOf(entries string) []byte {
	var buf bytes.Buffer
	w := zip.NewWriter(&buf)
	for entry := range strings.FieldsSeq(entries) {
		h := &zip.FileHeader{Method: zip.Deflate}
		var content string
		h.Name, content, _ = strings.Cut(strings.Replace(entry, ">", "=", 1), "=")
		if strings.Contains(entry, ">") {
			h.SetMode(fs.ModeSymlink)
		}
		must(io.WriteString(must(w.CreateHeader(h)), content))
	}
	w.Close()
	return buf.Bytes()
}

func compress(data []byte, with func(io.Writer) io.WriteCloser) []byte {
	var buf bytes.Buffer
	w := with(&buf)
	must(w.Write(data))
	w.Close()
	return buf.Bytes()
}

func gzipped(data []byte) []byte {
	return compress(data, func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })
}

func unpack(t *testing.T, data []byte) (string, error) {
	dir := t.TempDir()
	must(0, os.WriteFile(dir+"/archive", data, 0o600))
	files, err := archive.Unpack(t.Context(), dir+"/archive", dir+"/out", config.Limits{ModelFiles: 8, UnpackRatio: 2, UnpackBytes: 10_000})
	var got []string
	for _, f := range files {
		content := must(os.ReadFile(f.At))
		if f.Checksum != fmt.Sprintf("sha256:%x", sha256.Sum256(content)) || f.Size != int64(len(content)) {
			t.Errorf("%+v does not describe %q", f, content)
		}
		got = append(got, f.Path+"="+string(content))
	}
	return strings.Join(got, " "), err
}

func TestFormats(t *testing.T) {
	const entries = "./ ./d/ ./d/b=2 ./a=1 empty="
	for name, data := range map[string][]byte{
		"tar":         tarOf(entries),
		"gzip":        gzipped(tarOf(entries)),
		"padded gzip": append(gzipped(tarOf(entries)), make([]byte, 512)...),
		"zstd":        compress(tarOf(entries), func(w io.Writer) io.WriteCloser { return must(zstd.NewWriter(w)) }),
		"xz":          compress(tarOf(entries), func(w io.Writer) io.WriteCloser { return must(xz.NewWriter(w)) }),
		"bzip2":       must(os.ReadFile("testdata/model.tar.bz2")),
		"zip":         zipOf(entries),
		"Windows zip": zipOf(`d\b=2 a=1 empty=`),
	} {
		if got, err := unpack(t, data); got != "a=1 d/b=2 empty=" {
			t.Errorf("%s: got %q, error %v", name, got, err)
		}
	}
}

func TestLinksBecomeFiles(t *testing.T) {
	for entries, want := range map[string]string{
		"s/l>../b/x b/x=1":        "b/x=1 s/l=1",
		"a=1 h+a a=2":             "a=2 h=1",
		"v1/w=1 latest>v1":        "latest/w=1 v1/w=1",
		"d/e/ d/x=1 l>d/e m>l/..": "d/x=1 m/x=1",
		"BZh=1":                   "BZh=1",
	} {
		if got, err := unpack(t, tarOf(entries)); got != want {
			t.Errorf("%s: got %q, error %v", entries, got, err)
		}
	}
	if got, err := unpack(t, zipOf("a=1 l>a")); got != "a=1 l=1" {
		t.Errorf("zip: got %q, error %v", got, err)
	}
}

func TestRefusals(t *testing.T) {
	badCRC := gzipped(tarOf("a=1"))
	badCRC[len(badCRC)-6]++
	large := strings.Repeat("x", 6000)
	for name, c := range map[string]struct {
		data   []byte
		reason fault.Reason
		word   string
	}{
		"parent path":       {tarOf("../a=1"), fault.InvalidArchive, "outside"},
		"absolute path":     {tarOf("/a=1"), fault.InvalidArchive, "outside"},
		"zip parent path":   {zipOf(`d\..\..\a=1`), fault.InvalidArchive, "outside"},
		"absolute link":     {tarOf("a=1 l>/a"), fault.InvalidArchive, "outside"},
		"zip link":          {zipOf("l>../a"), fault.InvalidArchive, "outside"},
		"link by a link":    {tarOf("a>d/top/../x d/top>.. x=1"), fault.InvalidArchive, "outside"},
		"hard link":         {tarOf("l+../a"), fault.InvalidArchive, "no file inside"},
		"dangling link":     {tarOf("l>a"), fault.InvalidArchive, "no file inside"},
		"file under a link": {tarOf("d/ l>d l/a=1"), fault.InvalidArchive, "both"},
		"loop":              {tarOf("a>b b>a"), fault.InvalidArchive, "cycle"},
		"link to a parent":  {tarOf("d/up>.."), fault.InvalidArchive, "cycle"},
		"device":            {tarOf("null!"), fault.InvalidArchive, "device"},
		"no files":          {tarOf("d/"), fault.InvalidArchive, "no files"},
		"not an archive":    {[]byte("<html>"), fault.InvalidArchive, "not a zip or a tar"},
		"truncated":         {tarOf("a=" + large)[:2000], fault.InvalidArchive, "damaged"},
		"cut after a file":  {tarOf("a=1 b=2")[:1024], fault.InvalidArchive, "cut short"},
		"cut in padding":    {tarOf("a=1 b=2")[:600], fault.InvalidArchive, "cut short"},
		"cut, then gzipped": {gzipped(tarOf("a=1 b=2")[:1024]), fault.InvalidArchive, "cut short"},
		"cut after zeros":   {tarOf("a=" + string(make([]byte, 1024)) + " b=2")[:1536], fault.InvalidArchive, "cut short"},
		"bad gzip checksum": {badCRC, fault.InvalidArchive, "damaged"},
		"too large":         {gzipped(tarOf("a=" + large + large)), fault.LimitExceeded, "limits.unpackBytes"},
		"zip too large":     {zipOf("a=" + large + large), fault.LimitExceeded, "limits.unpackBytes"},
		"large by links":    {gzipped(tarOf("a=" + large + " b>a")), fault.LimitExceeded, "limits.unpackBytes"},
		"endless padding":   {gzipped(append(tarOf("a=1"), make([]byte, 2<<20)...)), fault.LimitExceeded, "limits.unpackBytes"},
		"too many files":    {tarOf("a= b= c= d= e= f= g= h= i="), fault.LimitExceeded, "limits.modelFiles"},
		"many by links":     {tarOf("d/a= d/b= d/c= e>d f>d"), fault.LimitExceeded, "limits.modelFiles"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := unpack(t, c.data)
			sourcetest.WantFault(t, err, fault.KindPermanent, c.reason, c.word)
		})
	}
	if _, err := unpack(t, tarOf("a="+large+large)); err != nil {
		t.Errorf("over unpackBytes but within the ratio: %v", err)
	}
}

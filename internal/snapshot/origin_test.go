package snapshot_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/oci"
	"github.com/slipway-ml/slipway/internal/source/s3"
	"github.com/slipway-ml/slipway/internal/source/s3/s3test"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// tarOf takes entries as show writes them, and DIR/, PIPE| and NAME@TARGET for a hard link.
func tarOf(t *testing.T, entries string) []byte {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for entry := range strings.FieldsSeq(entries) {
		h, text := tar.Header{Name: entry, Typeflag: tar.TypeDir, Mode: 0o600}, ""
		if i := strings.IndexAny(entry, "=>@|"); i >= 0 {
			h.Name, h.Typeflag = strings.TrimSuffix(entry[:i], "*"), map[byte]byte{'=': tar.TypeReg, '>': tar.TypeSymlink, '@': tar.TypeLink, '|': tar.TypeFifo}[entry[i]]
			if h.Linkname = entry[i+1:]; h.Typeflag == tar.TypeReg {
				text, h.Linkname = strings.ReplaceAll(h.Linkname, ",", "\n"), ""
			}
			if h.Size = int64(len(text)); entry[i-1] == '*' {
				h.Mode = 0o4700
			}
		}
		must(t, w.WriteHeader(&h))
		_, _ = io.WriteString(w, text)
	}
	must(t, w.Close())
	return packed.Bytes()
}

func serve(t *testing.T, data []byte, modified time.Time) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", modified, bytes.NewReader(data))
	}))
	t.Cleanup(server.Close)
	return server.URL + "/download?signature=x"
}

func TestAnArchiveOfAnyFormatKeepsModesAndLinks(t *testing.T) {
	o := origin(t)
	const want = "abs>/etc/passwd run*=1 up>../x"
	plain := tarOf(t, want)
	archives := [][]byte{plain}
	for _, compress := range []func(io.Writer) (io.WriteCloser, error){
		func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
		func(w io.Writer) (io.WriteCloser, error) { return xz.NewWriter(w) },
		func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) },
	} {
		var packed bytes.Buffer
		w, err := compress(&packed)
		must(t, err)
		_, _ = w.Write(plain)
		must(t, w.Close())
		archives = append(archives, packed.Bytes())
	}
	var zipped bytes.Buffer
	w := zip.NewWriter(&zipped)
	for name, f := range map[string]struct {
		mode fs.FileMode
		text string
	}{"p/abs": {fs.ModeSymlink, "/etc/passwd"}, "p/run": {0o755, "1"}, "p/up": {fs.ModeSymlink, "../x"}, "__MACOSX/p/._run": {0o644, "x"}} {
		h := &zip.FileHeader{Name: name}
		h.SetMode(f.mode)
		file, _ := w.CreateHeader(h)
		_, _ = io.WriteString(file, f.text)
	}
	must(t, w.Close())
	for _, archive := range append(archives, zipped.Bytes()) {
		wantFiles(t, o, serve(t, archive, time.Time{}), want)
	}
}

func TestWhatAnArchiveBecomes(t *testing.T) {
	o := origin(t)
	for entries, want := range (texts{
		"repo-1/ repo-1/a/b=1 ._repo-1=x": "a/b=1",
		"./ ./bin/run*=1":                 "bin/run*=1",
		"a/x=1 b=2":                       "a/x=1 b=2",
		"only=1":                          "only=1",
		"a=1 a=2 b@a pipe|":               "a=2 b=2",
		"a=1 .git/x=1 .env=1":             "a=1",
		"w/.dockerignore=b w/a=1 w/b=2":   ".dockerignore=b a=1",
	}) {
		wantFiles(t, o, serve(t, tarOf(t, entries), time.Time{}), want)
	}
	outside := t.TempDir()
	for _, entries := range []string{"../x=1", outside + "/x=1", "l>" + outside + " l/x=1", "l/x=1 l>" + outside, "x@../y"} {
		wantRefusal(t, o, serve(t, tarOf(t, entries), time.Time{}), fault.InvalidArchive)
	}
	wantFiles(t, o, serve(t, tarOf(t, "l>"+outside+"/x l=1"), time.Time{}), "l=1")
	if written, _ := os.ReadDir(outside); len(written) > 0 {
		t.Errorf("%s was written outside", written[0].Name())
	}
	wantRefusal(t, o, serve(t, tarOf(t, "a=1 .dockerignore>"+write(t, outside, "private", "b")), time.Time{}), fault.InvalidSource, ".dockerignore")
	wantRefusal(t, o, serve(t, []byte("<html>Sign in"), time.Time{}), fault.InvalidArchive, "/download:")
	for word, limits := range map[string]config.Limits{"modelFiles": {ModelFiles: 1}, "unpackBytes": {UnpackBytes: 3}, "uploadBytes": {UploadBytes: 100}} {
		o.Limits = limits
		wantRefusal(t, o, serve(t, tarOf(t, "a=12 b@a"), time.Time{}), fault.LimitExceeded, word)
	}
}

func TestIgnoreRulesSpareWhatTheBuildReads(t *testing.T) {
	o := origin(t)
	for _, c := range []struct {
		build         spec.Build
		entries, want string
	}{
		{spec.Build{Dockerfile: "./d/F"}, ".dockerignore=*,!a a=1 d/F=1 d/G=1", ".dockerignore=*,!a a=1 d/F=1"},
		{spec.Build{Dockerfile: "F"}, ".dockerignore=a F=1 F.dockerignore=b,F*,.* a=1 b=1", "F=1 F.dockerignore=b,F*,.* a=1"},
		{spec.Build{Dockerfile: "F"}, ".dockerignore=d F>d/F d/F=1 d/G=1", ".dockerignore=d F>d/F d/F=1"},
		{spec.Build{Dockerfile: ".env/F"}, ".env/F=1 .env/key=1 a=1", ".env/F=1 a=1"},
		{spec.Build{Python: &spec.Python{}}, ".dockerignore=*.txt,.p* .python-version=3 a.txt=1 requirements.txt=1", ".dockerignore=*.txt,.p* .python-version=3 requirements.txt=1"},
		{spec.Build{Bento: "a:1"}, ".dockerignore=* src/.env=1", ".dockerignore=* src/.env=1"},
		{spec.Build{Base: "scratch"}, ".dockerignore=*,!a a=1", "a=1"},
	} {
		wantFiles(t, o.For(&c.build), serve(t, tarOf(t, c.entries), time.Time{}), c.want)
	}
}

func TestAVersionIsNamedOnlyIfItsOriginCanTell(t *testing.T) {
	o, bucket := origin(t), s3test.New(t, s3test.Options{})
	id := func(o snapshot.Origin, uri string) string {
		v, err := o.Pin(t.Context(), uri)
		must(t, err)
		return v.ID
	}
	if plain, dated := id(o, serve(t, []byte("a"), time.Time{})), id(o, serve(t, []byte("a"), time.Now())); plain+dated != "" {
		t.Errorf("with no ETag, the versions are %q and %q", plain, dated)
	}
	o.Source = s3.New(o.Transport, source.Credentials{Vars: bucket.Vars()}, 10)
	uri := bucket.Put("one/main.py", []byte("1"))
	wantFiles(t, o, s3test.URI("one"), "main.py=1")
	before, err := o.Pin(t.Context(), uri)
	must(t, err)
	if id(o, uri) != before.ID || id(o.For(&spec.Build{Dockerfile: "F"}), uri) == before.ID || id(o, bucket.Put("one/main.py", []byte("2"))) == before.ID {
		t.Error("the version does not follow the bytes and the rules")
	}
	_, err = o.Fetch(t.Context(), uri, before)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceChanged)
	bucket.Put("one/pkg/.env", []byte("x"))
	bucket.Put("one/pkg/a.tar", []byte("x"))
	wantFiles(t, o, s3test.URI("one/"), "main.py=2 pkg/a.tar=x")
}

func TestAnImageWhoseOnlyFileIsAnArchive(t *testing.T) {
	o, registry := origin(t), registrytest.Start(t)
	img, err := crane.Image(map[string][]byte{"models/code.tar": tarOf(t, "run*=1")})
	must(t, err)
	o.Source = oci.New(o.Transport, source.Credentials{}, registry.Client, "team")
	wantFiles(t, o, "oci://"+registry.Push(t, "team/code:1", img), "run*=1")
}

func TestADirectoryUnderTheRoots(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	o := origin(t, root)
	must(t, os.Chmod(write(t, root, "app/run", "1"), 0o755))
	must(t, os.Symlink(outside, filepath.Join(root, "app/out")))
	write(t, outside, "private", "x")
	wantFiles(t, o, "file://"+root+"/app", "out>"+outside+" run*=1")
	wantFiles(t, o, "file://"+write(t, root, "a.tar", string(tarOf(t, "run*=1"))), "run*=1")
	wantRefusal(t, o, "file://"+root+"/app/out", fault.Forbidden, "sources.fileRoots")

	bundle, err := o.Fetch(t.Context(), "file://"+root+"/app", snapshot.Version{})
	must(t, err)
	must(t, bundle.Close())
	if _, err := os.Stat(filepath.Join(root, "app/run")); err != nil {
		t.Errorf("closing removed the directory itself: %v", err)
	}
}

package image

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/zstd"

	"github.com/slipway-ml/slipway/internal/fault"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/revision"
)

// archiveOf reads "dir/ file=content link->target hard=>target pipe|". Nothing in it is writable.
func archiveOf(t *testing.T, members string) []byte {
	var buf bytes.Buffer
	archive := tar.NewWriter(&buf)
	for member := range strings.FieldsSeq(members) {
		h, content := tar.Header{Name: member, Typeflag: tar.TypeDir, Mode: 0o4500, Uid: 7}, ""
		if name, target, ok := strings.Cut(member, "->"); ok {
			h.Name, h.Typeflag, h.Linkname = name, tar.TypeSymlink, target
		} else if name, target, ok := strings.Cut(member, "=>"); ok {
			h.Name, h.Typeflag, h.Linkname = name, tar.TypeLink, target
		} else if name, text, ok := strings.Cut(member, "="); ok {
			h.Name, h.Typeflag, h.Size, content = name, tar.TypeReg, int64(len(text)), text
		} else if name, ok := strings.CutSuffix(member, "|"); ok {
			h.Name, h.Typeflag = name, tar.TypeFifo
		}
		check(t, archive.WriteHeader(&h))
		rt.Must(io.WriteString(archive, content))
	}
	check(t, archive.Close())
	return buf.Bytes()
}

// describeTree writes what archiveOf reads.
func describeTree(t *testing.T, root string) string {
	var members []string
	check(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, name == ".":
		case entry.IsDir():
			members = append(members, name+"/")
		case entry.Type() == fs.ModeSymlink:
			members = append(members, name+"->"+rt.Must(os.Readlink(filepath.Join(root, name))))
		default:
			members = append(members, name+"="+string(rt.Must(os.ReadFile(filepath.Join(root, name)))))
		}
		return err
	}))
	return strings.Join(members, " ")
}

func pushLayers(t *testing.T, reg *rt.Registry, blobs ...[]byte) revision.Image {
	img := rt.Must(scratch(v1.Platform{OS: "linux", Architecture: "amd64"}).image())
	for _, blob := range blobs {
		img = rt.Must(mutate.AppendLayers(img, static.NewLayer(blob, types.OCIUncompressedLayer)))
	}
	return revision.Image{Ref: pushBase(t, reg, "a/app", img)}
}

func TestApplyLayers(t *testing.T) {
	for name, c := range map[string]struct{ layers, want string }{
		"names":                       {"./ ./a=1 /b/c=2 d/ d/e=3 pipe|", "a=1 b/ b/c=2 d/ d/e=3"},
		"file as a parent":            {"a=1 b/c=2 l->a; a/x=3 b=4 l=5", "error"},
		"change of type":              {"a=1 b/c=2 t=0 l->t; a/ a/x=3 b=4 l=5", "a/ a/x=3 b=4 l=5 t=0"},
		"whiteout":                    {"a=1 d/b=2 k=3; .wh.a= .wh.d= .wh.absent=", "k=3"},
		"whiteout spares its layer":   {"a=1; a=2 .wh.a=", "a=2"},
		"opaque, first":               {"d/old=1 d/s/old=2 k=3; d/.wh..wh..opq= d/s/new=4", "d/ d/s/ d/s/new=4 k=3"},
		"opaque, last":                {"d/old=1 d/s/old=2 k=3; d/s/new=4 d/.wh..wh..opq=", "d/ d/s/ d/s/new=4 k=3"},
		"hard link":                   {"a=1 d/b=>a; a=2", "a=2 d/ d/b=1"},
		"through an absolute link":    {"usr/lib/ lib->/usr/lib; lib/x=1", "lib->usr/lib usr/ usr/lib/ usr/lib/x=1"},
		"link under a link":           {"d/up->.. d/up/l->../x", "d/ d/up->.. l->x"},
		"link that climbs":            {"d/l->../../../outside d/l/x=1", "d/ d/l->../outside outside/ outside/x=1"},
		"link that climbs by a link":  {"here->. l->here/here/../..", "here->. l->."},
		"hard link to a link":         {"d/e/l->../.. top=>d/e/l", "d/ d/e/ d/e/l->../.. top->."},
		"directory replaced by link":  {"d/a=1 d->e d/b=2", "d->e e/ e/b=2"},
		"name that climbs":            {"../outside/x=1", "error"},
		"hard link that climbs":       {"l=>../outside/keep", "error"},
		"whiteout of the parent":      {"d/.wh...=", "error"},
		"loop":                        {"a->b b->a a/x=1", "error"},
		"whiteout by a climbing link": {"l->../outside; l/.wh.keep=", "l->outside outside/"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			check(t, os.Mkdir(dir+"/root", 0o755))
			check(t, os.Mkdir(dir+"/outside", 0o755))
			check(t, os.WriteFile(dir+"/outside/keep", nil, 0o644))
			root := rt.Must(os.OpenRoot(dir + "/root"))
			defer root.Close()
			tr := &tree{root: root, buf: make([]byte, 512)}
			var err error
			for members := range strings.SplitSeq(c.layers, ";") {
				if err == nil {
					err = applyLayer(tr, static.NewLayer(archiveOf(t, members), types.OCIUncompressedLayer))
				}
			}
			if c.want == "error" {
				rt.WantFault(t, err, fault.KindPermanent, fault.InvalidImage)
			} else if got := describeTree(t, dir+"/root"); err != nil || got != c.want {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
			if got := describeTree(t, dir+"/outside"); got != "keep=" {
				t.Errorf("outside the root: %s", got)
			}
		})
	}
}

func TestUnpackOnceAndThenOffline(t *testing.T) {
	reg := rt.Start(t)
	compressed := rt.Must(zstd.NewWriter(nil)).EncodeAll(archiveOf(t, "app/ app/run=2"), nil)
	img := pushLayers(t, reg, archiveOf(t, "base=1"), compressed)
	cache := t.TempDir()
	crashed := filepath.Join(cache, strings.Replace(digestPart(img.Ref)[1:], ":", "-", 1)+".partial", rootName, "junk")
	check(t, os.MkdirAll(crashed, 0o755))

	reg.Requests()
	var group sync.WaitGroup
	for range 6 {
		group.Go(func() {
			unpacked, err := Unpack(t.Context(), reg.Client, "a", img, cache)
			if err != nil || describeTree(t, unpacked.Root) != "app/ app/run=2 base=1" {
				t.Errorf("got %+v, %v", unpacked, err)
			}
		})
	}
	group.Wait()
	if n := reg.Requests().Count("/manifests/"); n != 1 {
		t.Errorf("it was pulled %d times", n)
	}

	img.BaseLayers = 1
	rt.Must(Unpack(t.Context(), reg.Client, "a", img, cache))
	reg.Intercept(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
	unpacked := rt.Must(Unpack(t.Context(), reg.Client, "a", img, cache))
	if got := describeTree(t, unpacked.Root); got != "app/ app/run=2" || len(unpacked.Config.Env) == 0 {
		t.Errorf("got %s with %+v", got, unpacked.Config)
	}
	for _, name := range []string{"app", "app/run"} {
		if mode := rt.Must(os.Stat(filepath.Join(unpacked.Root, name))).Mode(); mode&0o700 != 0o700 || mode&fs.ModeSetuid != 0 {
			t.Errorf("%s has mode %s", name, mode)
		}
	}
}

func TestFailedUnpackPublishesNothing(t *testing.T) {
	reg := rt.Start(t)
	blob := archiveOf(t, "file=right")
	img, cache := pushLayers(t, reg, blob), t.TempDir()
	layer := rt.Must(static.NewLayer(blob, "").Digest()).Hex
	unpackWith := func(sent []byte) error {
		reg.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if !strings.Contains(r.URL.Path, layer) {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Content-Length", fmt.Sprint(len(blob)))
			_, _ = w.Write(sent)
		})
		_, err := Unpack(t.Context(), reg.Client, "a", img, cache)
		return err
	}
	rt.WantFault(t, unpackWith(bytes.Replace(blob, []byte("right"), []byte("wrong"), 1)), fault.KindPermanent, fault.ChecksumMismatch)
	rt.WantFault(t, unpackWith(blob[:515]), fault.KindTransient, fault.RegistryUnavailable)
	if got := describeTree(t, cache); strings.Contains(got, "/") {
		t.Errorf("left behind: %s", got)
	}
	check(t, unpackWith(blob))
}

package pythontest

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/klauspost/compress/gzip"
)

var (
	programs = strings.Fields("sh bash env cat chmod chown cp dirname echo false grep head id ln ls mkdir mv readlink rm sed sleep test touch true uname")
	unneeded = regexp.MustCompile(`^(test|site-packages|dist-packages|idlelib|tkinter|turtledemo|lib2to3|config-.*|_test.*|_tkinter.*|.*\.opt-\d\.pyc)$`)
	library  = regexp.MustCompile(`(/\S+) \(0x`)
)

// BaseImage is an image like python:X-slim, made of this Linux machine's python3, pip, sh, bash
// and common tools. It has no apt-get. Extra maps further absolute paths to executable text.
func BaseImage(t testing.TB, extra map[string]string) v1.Image {
	t.Helper()
	host := FindHost(t)
	// A distribution's Python knows where it belongs. Any other finds its library beside itself.
	moved := func(name string) string {
		if rest, ok := strings.CutPrefix(name, host.Prefix+"/"); ok && host.Prefix != "/usr" {
			return "/usr/local/" + rest
		}
		return name
	}
	root := rootFS{t: t, entries: map[string]entry{}}
	binaries := []string{host.Executable}
	root.copy(moved(host.Executable), host.Executable)
	root.copy(moved(host.PipWheel), host.PipWheel)
	check(t, filepath.WalkDir(host.Stdlib, func(name string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case unneeded.MatchString(e.Name()) && e.IsDir():
			return fs.SkipDir
		case !unneeded.MatchString(e.Name()) && e.Type().IsRegular():
			root.copy(moved(name), name)
			if strings.HasSuffix(name, ".so") {
				binaries = append(binaries, name)
			}
		}
		return err
	}))
	for name, text := range host.pipFiles(t, "") {
		root.write(path.Join(moved(host.Packages), name), text)
	}
	for _, name := range []string{"python", "python3"} {
		root.link("/usr/local/bin/"+name, moved(host.Executable))
	}
	root.write("/usr/local/bin/pip", "#!/bin/sh\nexec python3 -m pip \"$@\"\n")
	root.link("/usr/local/bin/pip3", "pip")
	for _, name := range programs {
		file, err := exec.LookPath(name)
		check(t, err)
		root.copy("/usr/bin/"+name, file)
		binaries = append(binaries, file)
	}
	// It fails for a static binary, and still lists what the others need.
	linked, _ := exec.Command("ldd", binaries...).Output()
	for _, match := range library.FindAllStringSubmatch(string(linked), -1) {
		name := path.Clean(match[1])
		if moved(name) != name { // It may be in a home, which other users cannot enter.
			name = "/usr/lib/" + path.Base(name)
		}
		root.copy(name, match[1])
	}
	root.link("/bin", "usr/bin")
	root.write("/etc/passwd", "root:x:0:0:root:/root:/bin/bash\n")
	root.write("/etc/group", "root:x:0:\n")
	root.add("/root", entry{Header: tar.Header{Typeflag: tar.TypeDir, Mode: 0o700}})
	root.add("/tmp", entry{Header: tar.Header{Typeflag: tar.TypeDir, Mode: 0o1777}})
	for name, text := range extra {
		root.write(name, text)
	}

	img, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Cmd: []string{"python3"}, Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8"}},
	})
	check(t, err)
	img, err = mutate.AppendLayers(img, root.layer())
	check(t, err)
	return img
}

type entry struct {
	tar.Header
	data []byte
}

type rootFS struct {
	t       testing.TB
	entries map[string]entry
}

func (r rootFS) add(name string, e entry) {
	if _, there := r.entries[path.Dir(name)]; !there && path.Dir(name) != "/" {
		r.add(path.Dir(name), entry{Header: tar.Header{Typeflag: tar.TypeDir, Mode: 0o755}})
	}
	e.Name, e.Size = name[1:], int64(len(e.data))
	r.entries[name] = e
}

func (r rootFS) write(name, text string) { r.add(name, entry{tar.Header{Mode: 0o755}, []byte(text)}) }

func (r rootFS) link(name, target string) {
	if name != target {
		r.add(name, entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Linkname: target, Mode: 0o777}})
	}
}

// copy keeps the file's time, by which Python trusts its bytecode.
func (r rootFS) copy(name, from string) {
	if _, there := r.entries[name]; there {
		return
	}
	info, err := os.Stat(from)
	check(r.t, err)
	data, err := os.ReadFile(from)
	check(r.t, err)
	r.add(name, entry{tar.Header{Mode: 0o755, ModTime: info.ModTime().Truncate(time.Second)}, data})
}

func (r rootFS) layer() v1.Layer {
	var packed bytes.Buffer
	compressed, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	check(r.t, err)
	archive := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(r.entries)) {
		e := r.entries[name]
		check(r.t, archive.WriteHeader(&e.Header))
		_, err := archive.Write(e.data)
		check(r.t, err)
	}
	check(r.t, archive.Close())
	check(r.t, compressed.Close())
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil })
	check(r.t, err)
	return layer
}

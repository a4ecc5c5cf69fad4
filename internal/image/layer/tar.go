// Package layer writes the layers of images. The same entries always give the same bytes.
package layer

import (
	"archive/tar"
	"io"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

const (
	// WhiteoutPrefix starts the name of an entry that deletes another from the layers below.
	WhiteoutPrefix = ".wh."
	// Opaque is the name of an entry that deletes all that the layers below have in its directory.
	Opaque = ".wh..wh..opq"

	bufferSize = 256 << 10
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// Epoch is the time of everything in an image, so that its digest is reproducible.
func Epoch() time.Time { return time.Unix(0, 0).UTC() }

// Entry is one member of a layer. Its owner is root.
type Entry struct {
	// Path is relative and clean.
	Path string
	// Kind is a type flag of package tar.
	Kind byte
	Mode int64
	Link string
	Size int64
	// Content writes exactly Size bytes. It is nil for all but plain files.
	Content func(io.Writer) error
}

// Opened is the Content of a file that is read.
func Opened(open func() (io.ReadCloser, error)) func(io.Writer) error {
	return func(w io.Writer) error {
		content, err := open()
		if err != nil {
			return err
		}
		defer content.Close()
		buf := buffers.Get().(*[bufferSize]byte)
		defer buffers.Put(buf)
		_, err = io.CopyBuffer(w, struct{ io.Reader }{content}, buf[:])
		return err
	}
}

// Dir is the entry of a directory that all may read.
func Dir(name string) Entry { return Entry{Path: name, Kind: tar.TypeDir, Mode: 0o755} }

// Under returns the entries at their places under the directory top, each after the directories that
// lead to it from there. Those above top get none, since an entry would replace their owner and mode.
func Under(top string, entries []Entry) []Entry {
	all, have := []Entry{Dir(top)}, map[string]bool{".": true}
	var add func(Entry)
	add = func(e Entry) {
		if parent := path.Dir(e.Path); !have[parent] {
			add(Dir(parent))
		}
		have[e.Path] = e.Kind == tar.TypeDir
		e.Path = path.Join(top, e.Path)
		all = append(all, e)
	}
	for _, e := range entries {
		add(e)
	}
	if top == "." {
		return all[1:]
	}
	return all
}

func writeTar(w io.Writer, entries []Entry) error {
	archive := tar.NewWriter(w)
	for _, e := range entries {
		header := tar.Header{Name: e.Path, Typeflag: e.Kind, Mode: e.Mode, Linkname: e.Link, Size: e.Size, ModTime: Epoch()}
		if e.Kind == tar.TypeDir {
			header.Name += "/"
		}
		err := archive.WriteHeader(&header)
		if err == nil && e.Content != nil {
			err = e.Content(archive)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

// CheckNames refuses files that a container runtime would take for deletions.
func CheckNames(files []source.File, advice string) error {
	for _, file := range files {
		if strings.Contains("/"+file.Path, "/"+WhiteoutPrefix) {
			return fault.Permanent(fault.InvalidSource,
				"%s cannot be in an image, where a name that starts with %s marks a deletion: %s", file.Path, WhiteoutPrefix, advice)
		}
	}
	return nil
}

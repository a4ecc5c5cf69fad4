package archive

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
)

// readLayer leaves a compressor's checksum unread: the layer's digest covers it.
func (s *stack) readLayer(ctx context.Context, at string) error {
	in, err := os.Open(at)
	if err != nil {
		return err
	}
	defer in.Close()
	stream, err := decompressLayer(bufio.NewReaderSize(in, 256<<10))
	if err != nil {
		return damaged(ctx, err)
	}
	defer stream.Close()
	limited := &io.LimitedReader{R: content{ctx, stream}, N: s.unread}
	for r := tar.NewReader(limited); ; {
		h, err := r.Next()
		if err == nil {
			err = s.addEntry(ctx, h, r)
		} else if !errors.Is(err, io.EOF) {
			err = damaged(ctx, err)
		}
		switch s.unread = limited.N; {
		case s.unread == 0:
			return s.top.budget.tooLarge()
		case h == nil && errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

// decompressLayer goes by the content, since tools mislabel layers.
func decompressLayer(r *bufio.Reader) (io.ReadCloser, error) {
	magic, _ := r.Peek(4)
	switch head := string(magic); {
	case strings.HasPrefix(head, "\x1f\x8b"):
		return gzip.NewReader(r)
	case head == "\x28\xb5\x2f\xfd", head == "\x50\x2a\x4d\x18":
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(r), nil
}

// imagePath cleans a name in a layer, where some tools start it with a slash.
func imagePath(name string) string { return path.Clean(strings.TrimLeft(name, "/")) }

func (s *stack) addEntry(ctx context.Context, h *tar.Header, r io.Reader) error {
	name := imagePath(h.Name)
	if path.Base(name) == opaqueMarker {
		s.hide(s.emptied, path.Dir(name))
		return nil
	}
	if hidden, ok := strings.CutPrefix(path.Base(name), whiteoutPrefix); ok {
		s.hide(s.removed, path.Join(path.Dir(name), hidden))
		return nil
	}
	if h.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	if _, inside := s.inModel(name); !inside {
		if h.Typeflag != tar.TypeDir {
			s.hide(s.removed, name) // It may take the root's place.
		}
		return nil
	}
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		return s.top.addFile(ctx, name, h.Size, 0, r)
	case tar.TypeDir:
		return s.top.add(name, entry{})
	case tar.TypeSymlink:
		return s.top.addSymlink(name, s.relative(name, h.Linkname))
	case tar.TypeLink:
		return s.addHardLink(name, imagePath(h.Linkname))
	}
	if s.wanted(name) {
		return s.top.special(name)
	}
	s.hide(s.removed, name)
	return nil
}

// hide records only a name that hides something, so that a layer cannot fill the memory with them.
func (s *stack) hide(set map[string]bool, name string) {
	if _, exists := s.lower[name]; exists {
		set[name] = true
	}
}

// relative rewrites an absolute link to go by way of the image's top. An
// artifact without a root has no such top, so there the link leads outside.
func (s *stack) relative(name, target string) string {
	switch {
	case !path.IsAbs(target):
		return target
	case s.Root == "":
		return outside(name)
	}
	return strings.Repeat("../", strings.Count(name, "/")) + strings.TrimLeft(target, "/")
}

// outside is the target of a link that fails unless a later layer or a filter removes it.
func outside(name string) string { return strings.Repeat("../", strings.Count(name, "/")) + ".." }

func (s *stack) addHardLink(name, target string) error {
	e, ok := s.top.entries[target]
	if !ok {
		e = s.lower[target]
	}
	if e.isDir() {
		return s.top.addSymlink(name, outside(name))
	}
	if err := s.top.budget.spend(1, 0); err != nil {
		return err
	}
	return s.top.add(name, e)
}

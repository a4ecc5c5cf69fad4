package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/bzip2"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const (
	maxLinkLength = 4096
	headBytes     = 512
)

type format int

const (
	unknown format = iota
	plainTar
	zipFile
	gzipTar
	bzip2Tar
	xzTar
	zstdTar
)

func formatOf(head string) format {
	switch {
	case len(head) == headBytes && head[257:262] == "ustar": // First, since a tar starts with a name, which can look like anything.
		return plainTar
	case strings.HasPrefix(head, "PK\x03\x04"), strings.HasPrefix(head, "PK\x05\x06"):
		return zipFile
	case strings.HasPrefix(head, "\x1f\x8b"):
		return gzipTar
	case strings.HasPrefix(head, "BZh"):
		return bzip2Tar
	case strings.HasPrefix(head, "\xfd7zXZ\x00"):
		return xzTar
	case strings.HasPrefix(head, "\x28\xb5\x2f\xfd"), strings.HasPrefix(head, "\x50\x2a\x4d\x18"): // pzstd writes the second.
		return zstdTar
	}
	return unknown
}

func (u *unpacker) read(ctx context.Context, in *os.File, size int64) error {
	buffered := bufio.NewReaderSize(in, 256<<10)
	head, _ := buffered.Peek(headBytes)
	var stream io.Reader = buffered
	var err error
	switch formatOf(string(head)) {
	case plainTar, unknown: // The oldest tars have no mark.
	case zipFile:
		return u.readZip(ctx, in, size)
	case gzipTar:
		stream, err = gzip.NewReader(buffered)
	case bzip2Tar:
		stream = bzip2.NewReader(buffered)
	case xzTar:
		stream, err = xz.NewReader(buffered)
	case zstdTar:
		var decoder *zstd.Decoder
		// The same largest window as the zstd command takes by default.
		if decoder, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20)); err == nil {
			defer decoder.Close()
			stream = decoder
		}
	}
	if err != nil {
		return damaged(ctx, err)
	}
	return u.readTar(ctx, stream)
}

func (u *unpacker) readTar(ctx context.Context, stream io.Reader) error {
	// Headers and padding cost time too, so they have an allowance.
	allowed := u.budget.maxBytes + 4096*min(int64(u.budget.maxFiles), 1<<40) + 1<<20
	limited := &io.LimitedReader{R: content{ctx, stream}, N: allowed}
	err := u.readEntries(ctx, tar.NewReader(ended{limited}))
	if err == nil {
		// A compressor's own checksum comes last. Like gzip itself, ignore padding after it.
		if _, err = io.Copy(io.Discard, limited); errors.Is(err, gzip.ErrHeader) {
			err = nil
		}
	}
	if limited.N == 0 {
		return u.budget.tooLarge()
	}
	return err
}

// ended fails a tar that has no end marker. A tar reader stops at the marker,
// so it reads past the last byte only when that is missing, and would take a
// cut between two members for the end.
type ended struct{ r io.Reader }

func (e ended) Read(p []byte) (int, error) {
	n, err := e.r.Read(p)
	switch {
	case !errors.Is(err, io.EOF):
		return n, err
	case n > 0:
		return n, nil
	}
	return 0, errors.New("it is cut short, with no end-of-archive marker")
}

func (u *unpacker) readEntries(ctx context.Context, r *tar.Reader) error {
	for {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return damaged(ctx, err)
		}
		switch h.Typeflag {
		case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
			err = u.addFile(ctx, h.Name, h.Size, fs.FileMode(h.Mode), r)
		case tar.TypeDir:
			err = u.add(h.Name, entry{})
		case tar.TypeSymlink:
			err = u.addSymlink(h.Name, h.Linkname)
		case tar.TypeLink:
			err = u.addHardLink(h.Name, h.Linkname)
		case tar.TypeXGlobalHeader: // git archive writes one.
		default:
			err = u.special(h.Name)
		}
		if err != nil {
			return err
		}
	}
}

func (u *unpacker) special(name string) error {
	if u.asIs {
		return u.budget.spend(1, 0)
	}
	return invalid("%q is a device, pipe or socket; a model holds only plain files", name)
}

func (u *unpacker) readZip(ctx context.Context, in io.ReaderAt, size int64) error {
	// A file answers a negative offset with an error that would pass for the disk's.
	r, err := zip.NewReader(io.NewSectionReader(in, 0, size), size)
	if err != nil {
		return damaged(ctx, err)
	}
	r.RegisterDecompressor(zstd.ZipMethodWinZip, zstd.ZipDecompressor())
	for _, f := range r.File {
		if err := u.readZipEntry(ctx, f); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) readZipEntry(ctx context.Context, f *zip.File) error {
	name := strings.ReplaceAll(f.Name, `\`, "/") // As some Windows tools write them.
	if f.Mode().IsDir() || strings.HasSuffix(name, "/") {
		return u.add(name, entry{})
	}
	r, err := f.Open()
	if err != nil {
		return damaged(ctx, err)
	}
	defer r.Close()
	switch f.Mode().Type() {
	case 0, fs.ModeNamedPipe: // zip marks what it read from standard input as a pipe.
		return u.addFile(ctx, name, int64(f.UncompressedSize64), f.Mode(), r)
	case fs.ModeSymlink:
		target, err := io.ReadAll(io.LimitReader(content{ctx, r}, maxLinkLength+1))
		if err != nil {
			return err
		}
		return u.addSymlink(name, string(target))
	}
	return u.special(name)
}

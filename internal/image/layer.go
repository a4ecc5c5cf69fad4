package image

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"os"
	"path"
	"syscall"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"

	"github.com/slipway-ml/slipway/internal/fault"
)

const bufferSize = 256 << 10

// epoch is the time of everything in an image, so that its digest is reproducible.
func epoch() time.Time { return time.Unix(0, 0).UTC() }

// entry is one member of a layer. Its owner is root.
type entry struct {
	// path is relative and clean.
	path string
	kind byte
	mode int64
	link string
	size int64
	// open returns exactly size bytes.
	open func() (io.ReadCloser, error)
}

// writeTar writes the entries in their order, each after any parents that it lacks.
func writeTar(w io.Writer, entries []entry) error {
	archive := tar.NewWriter(w)
	buf := make([]byte, bufferSize)
	written := map[string]bool{".": true}
	var write func(entry) error
	write = func(e entry) error {
		if parent := path.Dir(e.path); !written[parent] {
			if err := write(entry{path: parent, kind: tar.TypeDir, mode: 0o755}); err != nil {
				return err
			}
		}
		header := tar.Header{Name: e.path, Typeflag: e.kind, Mode: e.mode, Linkname: e.link, Size: e.size, ModTime: epoch()}
		if e.kind == tar.TypeDir {
			written[e.path] = true
			header.Name += "/"
		}
		if err := archive.WriteHeader(&header); err != nil || e.open == nil {
			return err
		}
		content, err := e.open()
		if err != nil {
			return err
		}
		defer content.Close()
		_, err = io.CopyBuffer(archive, struct{ io.Reader }{content}, buf)
		return err
	}
	for _, e := range entries {
		if err := write(e); err != nil {
			return err
		}
	}
	return archive.Close()
}

// layer has known digests and can be read again, so a push can skip it or repeat it.
type layer struct {
	mediaType      types.MediaType
	digest, diffID v1.Hash
	size           int64
	open           func() (io.ReadCloser, error)
}

func (l *layer) MediaType() (types.MediaType, error) { return l.mediaType, nil }
func (l *layer) Digest() (v1.Hash, error)            { return l.digest, nil }
func (l *layer) DiffID() (v1.Hash, error)            { return l.diffID, nil }
func (l *layer) Size() (int64, error)                { return l.size, nil }
func (l *layer) Compressed() (io.ReadCloser, error)  { return l.open() }

// plainLayer is uncompressed, and needs no scratch space: it reads the entries
// once for the digest, and again only if it is pushed.
func plainLayer(entries []entry) (*layer, error) {
	sum := newDigester()
	if err := writeTar(sum, entries); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) {
		r, w := io.Pipe()
		go func() { w.CloseWithError(writeTar(w, entries)) }()
		return r, nil
	}
	return &layer{types.OCIUncompressedLayer, sum.digest(), sum.digest(), sum.size, open}, nil
}

// gzipLayer reads the entries once, and keeps the result in spool. It is one
// gzip stream, whose bytes do not depend on the number of cores.
func gzipLayer(entries []entry, mediaType types.MediaType, spool *os.File) (*layer, error) {
	plain, packed := newDigester(), newDigester()
	buffered := bufio.NewWriterSize(io.MultiWriter(spool, packed), bufferSize)
	compressor, err := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	if err := writeTar(io.MultiWriter(plain, compressor), entries); err != nil {
		return nil, err
	}
	if err := errors.Join(compressor.Close(), buffered.Flush()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(spool, 0, packed.size)), nil }
	return &layer{mediaType, packed.digest(), plain.digest(), packed.size, open}, nil
}

// newSpool returns a file with no name, which no crash can leave behind.
func newSpool() (*os.File, error) {
	f, err := os.CreateTemp("", "slipway-layer-")
	if err != nil {
		return nil, fault.Transient(fault.NoSpace, "no room to assemble the layer (%w): give the builder a writable TMPDIR", err)
	}
	if err := os.Remove(f.Name()); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// classifyDisk names a full disk as such.
func classifyDisk(err error, dir string) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fault.Permanent(fault.NoSpace, "%s is full: free some space there, then replay", dir)
	}
	return err
}

type digester struct {
	hash hash.Hash
	size int64
}

func newDigester() *digester { return &digester{hash: sha256.New()} }

func (d *digester) Write(p []byte) (int, error) {
	d.size += int64(len(p))
	return d.hash.Write(p)
}

func (d *digester) digest() v1.Hash {
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(d.hash.Sum(nil))}
}

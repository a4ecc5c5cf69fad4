package layer

import (
	"archive/tar"
	"cmp"
	"hash"
	"io"
	"slices"
	"strconv"

	"github.com/containerd/stargz-snapshotter/estargz"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
	"github.com/opencontainers/go-digest"
)

// landmarkContent is the one byte that the format gives a landmark.
const landmarkContent = 0xf

// encodeEstargz streams, which estargz.Build does not: it needs the whole tar on disk.
func (l *Layer) encodeEstargz(w io.Writer, entries []Entry) error {
	// The format wants a landmark. This one says that nothing is to be fetched before it is read.
	landmark := Entry{Path: estargz.NoPrefetchLandmark, Kind: tar.TypeReg, Mode: 0o644, Size: 1, Content: func(w io.Writer) error {
		_, err := w.Write([]byte{landmarkContent})
		return err
	}}
	stream, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	chunks := &chunker{GzipCompressor: estargz.NewGzipCompressorWithLevel(gzip.BestSpeed), stream: stream}
	out := estargz.NewWriterWithCompressor(w, chunks)

	r, pipe := io.Pipe()
	appended := make(chan error, 1)
	go func() {
		err := out.AppendTar(r)
		r.CloseWithError(err)
		appended <- err
	}()
	err = writeTar(pipe, slices.Concat([]Entry{landmark}, entries))
	pipe.CloseWithError(err)
	// An entry's own error comes first, since the library keeps only its text.
	if err = cmp.Or(err, <-appended); err != nil {
		return err
	}
	toc, err := out.Close()
	if err != nil {
		return err
	}
	l.Blob.MediaType = types.OCILayer
	l.Blob.Annotations = map[string]string{
		estargz.TOCJSONDigestAnnotation:         toc.String(),
		estargz.StoreUncompressedSizeAnnotation: strconv.FormatInt(chunks.plainBytes, 10),
	}
	l.DiffID, err = v1.NewHash(out.DiffID())
	return err
}

// chunker compresses every chunk with one gzip writer, where the library would make one for each.
type chunker struct {
	*estargz.GzipCompressor
	stream     *gzip.Writer
	plainBytes int64
}

func (c *chunker) Writer(w io.Writer) (estargz.WriteFlushCloser, error) {
	c.stream.Reset(w)
	return c, nil
}

func (c *chunker) Write(p []byte) (int, error) {
	c.plainBytes += int64(len(p))
	return c.stream.Write(p)
}

func (c *chunker) Flush() error { return c.stream.Flush() }
func (c *chunker) Close() error { return c.stream.Close() }

func (c *chunker) WriteTOCAndFooter(w io.Writer, offset int64, toc *estargz.JTOC, diff hash.Hash) (digest.Digest, error) {
	counted := &digester{Hash: diff}
	sum, err := c.GzipCompressor.WriteTOCAndFooter(w, offset, toc, counted)
	c.plainBytes += counted.size
	return sum, err
}

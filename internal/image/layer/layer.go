package layer

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Layer is what an image's manifest and config say of one layer.
type Layer struct {
	Blob   v1.Descriptor `json:"blob"`
	DiffID v1.Hash       `json:"diffID"`
}

// Sink keeps the bytes that write gives it, and returns their digest and size.
type Sink func(write func(io.Writer) error) (v1.Hash, int64, error)

// To is the sink that writes to w.
func To(w io.Writer) Sink {
	return func(write func(io.Writer) error) (v1.Hash, int64, error) {
		sum := newDigester()
		err := write(io.MultiWriter(w, sum))
		return sum.digest(), sum.size, err
	}
}

// Write gives a layer to a sink, reading each entry once. No compressor here
// lets the number of cores, or the size of the writes, change its bytes.
func Write(entries []Entry, compression spec.Compression, sink Sink) (l Layer, err error) {
	l.Blob.Digest, l.Blob.Size, err = sink(func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, bufferSize/4)
		if err := l.encode(buffered, entries, compression); err != nil {
			return err
		}
		return buffered.Flush()
	})
	l.DiffID = cmp.Or(l.DiffID, l.Blob.Digest)
	return l, err
}

func (l *Layer) encode(w io.Writer, entries []Entry, compression spec.Compression) (err error) {
	var compressor io.WriteCloser
	switch compression {
	case spec.CompressionNone:
		l.Blob.MediaType = types.OCIUncompressedLayer
		return writeTar(w, entries)
	case spec.CompressionEstargz:
		return l.encodeEstargz(w, entries)
	case spec.CompressionGzip:
		l.Blob.MediaType = types.OCILayer
		compressor, err = gzip.NewWriterLevel(w, gzip.BestSpeed)
	case spec.CompressionZstd:
		l.Blob.MediaType = types.OCILayerZStd
		// Weights have no repeats to find, so all that is saved comes from coding their literals.
		compressor, err = zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithAllLitEntropyCompression(true), zstd.WithWindowSize(1<<20))
	default:
		err = fault.Permanent(fault.InvalidDocument, "%q is not a compression: use none, gzip, zstd or estargz", compression)
	}
	if err != nil {
		return err
	}
	plain := newDigester()
	if err := writeTar(io.MultiWriter(plain, compressor), entries); err != nil {
		return err
	}
	l.DiffID = plain.digest()
	return compressor.Close()
}

type digester struct {
	hash.Hash
	size int64
}

func newDigester() *digester { return &digester{Hash: sha256.New()} }

func (d *digester) Write(p []byte) (int, error) {
	d.size += int64(len(p))
	return d.Hash.Write(p)
}

func (d *digester) digest() v1.Hash {
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(d.Sum(nil))}
}

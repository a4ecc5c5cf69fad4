package layer

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/containerd/stargz-snapshotter/estargz"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/zstd"
	"github.com/opencontainers/go-digest"

	"github.com/slipway-ml/slipway/pkg/spec"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	compressions = []spec.Compression{spec.CompressionNone, spec.CompressionGzip, spec.CompressionZstd, spec.CompressionEstargz}
	longName     = strings.Repeat("é", 100) + "/w.bin"
	// content is over one of eStargz's chunks.
	content = func() (text []byte) {
		for i := 0; len(text) < 4<<20+100; i++ {
			text = fmt.Appendln(text, i*i)
		}
		return text
	}()
)

// entries gives content in writes of a size.
func entries(writes int) []Entry {
	return Under("srv/m", []Entry{{Path: longName, Kind: tar.TypeReg, Mode: 0o444, Size: int64(len(content)), Content: func(w io.Writer) (err error) {
		for chunk := range slices.Chunk(content, writes) {
			_, err = w.Write(chunk)
		}
		return err
	}}})
}

func TestTheDescriptorIsTrueAndReproducible(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, compression := range compressions {
		var blob bytes.Buffer
		runtime.GOMAXPROCS(4)
		l := must(Write(entries(1<<20), compression, To(&blob)))
		runtime.GOMAXPROCS(1)
		if again := must(Write(entries(1000), compression, To(io.Discard))); again.Blob.Digest != l.Blob.Digest {
			t.Errorf("%s: the cores or the size of the writes changed the layer", compression)
		}
		var plain io.Reader = bytes.NewReader(blob.Bytes())
		switch compression {
		case spec.CompressionNone:
		case spec.CompressionZstd:
			plain = must(zstd.NewReader(plain))
		default:
			plain = must(gzip.NewReader(plain))
		}
		diffID, plainSize, err := v1.SHA256(plain)
		if err != nil || l.DiffID != diffID || l.Blob.Digest.String() != digest.FromBytes(blob.Bytes()).String() || l.Blob.Size != int64(blob.Len()) {
			t.Errorf("%s: %+v is not that of its bytes (%v)", compression, l, err)
		}
		if said, ok := l.Blob.Annotations[estargz.StoreUncompressedSizeAnnotation]; ok && said != fmt.Sprint(plainSize) {
			t.Errorf("%d bytes are annotated as %s", plainSize, said)
		}
	}
}

func TestTheEstargzLibraryVerifiesEveryChunk(t *testing.T) {
	var blob bytes.Buffer
	l := must(Write(entries(1<<20), spec.CompressionEstargz, To(&blob)))
	r := must(estargz.Open(io.NewSectionReader(bytes.NewReader(blob.Bytes()), 0, l.Blob.Size)))
	toc := must(r.VerifyTOC(digest.Digest(l.Blob.Annotations[estargz.TOCJSONDigestAnnotation])))
	if _, ok := r.Lookup(estargz.NoPrefetchLandmark); !ok {
		t.Error("there is no landmark")
	}
	file := must(r.OpenFile("srv/m/" + longName))
	for at := int64(0); at < int64(len(content)); {
		chunk, ok := r.ChunkEntryForOffset("srv/m/"+longName, at)
		if !ok {
			t.Fatalf("no chunk has byte %d", at)
		}
		got, verifier := must(io.ReadAll(io.NewSectionReader(file, at, chunk.ChunkSize))), must(toc.Verifier(chunk))
		must(verifier.Write(got))
		if !verifier.Verified() || !bytes.Equal(got, content[at:at+chunk.ChunkSize]) {
			t.Fatalf("the chunk at %d is wrong", at)
		}
		at += chunk.ChunkSize
	}
}

func TestAnEntrysFailureComesThrough(t *testing.T) {
	broken := errors.New("broken")
	for _, compression := range compressions {
		_, err := Write([]Entry{{Path: "f", Kind: tar.TypeReg, Size: 1, Content: func(io.Writer) error { return broken }}}, compression, To(io.Discard))
		if !errors.Is(err, broken) {
			t.Errorf("%s: got %v", compression, err)
		}
	}
}

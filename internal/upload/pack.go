package upload

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/filesum"
	"github.com/slipway-ml/slipway/internal/registry/verify"
	"github.com/slipway-ml/slipway/internal/source"
)

// A change to these changes the listings of the same files, and so their images.
const (
	// largeFile is the size from which a file is a blob of its own.
	largeFile = 512 << 10
	packBytes = 2 << 20
	packFiles = 512
)

// Bundle is a set of local files, hashed and ready to send.
type Bundle struct {
	Listing  source.Listing
	root     string
	blobs    []blob
	confined bool
	scratch  *Scratch
}

// blob is the bytes of its files, one after another.
type blob struct {
	digest string
	size   int64
	// files point into the listing.
	files []*source.File
}

func newBundle(root string, files []source.File, r Rules) (*Bundle, error) {
	b := &Bundle{Listing: source.Listing{Files: files}.Sorted(), root: root, confined: r.Confined}
	if err := b.Listing.Validate(); err != nil {
		return nil, err
	}
	small := map[string][]ranked{}
	for i := range b.Listing.Files {
		switch file := &b.Listing.Files[i]; {
		case file.Link != "":
			file.Checksum = verify.Digest([]byte(file.Link))
		case file.Size == 0:
			file.Checksum = verify.Digest(nil)
		case file.Size >= largeFile:
			b.blobs = append(b.blobs, blob{size: file.Size, files: []*source.File{file}})
		default:
			sum := sha256.Sum256([]byte(file.Path))
			part := r.part(file.Path)
			small[part] = append(small[part], ranked{file, binary.BigEndian.Uint64(sum[:])})
		}
	}
	for _, part := range slices.Sorted(maps.Keys(small)) {
		b.blobs = appendPacks(b.blobs, small[part])
	}

	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range b.blobs {
		group.Go(func() error { return b.hashBlob(&b.blobs[i]) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return b, nil
}

// ranked is a file with the hash of its path.
type ranked struct {
	file *source.File
	rank uint64
}

// appendPacks splits a run of files that is too much for one pack before the
// file of lowest rank, and so on with each half. Sizes decide only whether a
// run is split, never where, so an edit moves no boundary outside its own run.
func appendPacks(blobs []blob, run []ranked) []blob {
	if len(run) == 0 {
		return blobs
	}
	var size int64
	cut := 1
	for i, r := range run {
		size += r.file.Size
		if i > 1 && r.rank < run[cut].rank {
			cut = i
		}
	}
	if size > packBytes || len(run) > packFiles {
		return appendPacks(appendPacks(blobs, run[:cut]), run[cut:])
	}
	pack := blob{size: size}
	for _, r := range run {
		pack.files = append(pack.files, r.file)
	}
	return append(blobs, pack)
}

// hashBlob fills in the blob's digest, and its files' checksums and places.
func (b *Bundle) hashBlob(bl *blob) error {
	if len(bl.files) == 1 {
		return b.hashAlone(bl)
	}
	whole := sha256.New()
	buf := make([]byte, 128<<10)
	var offset int64
	for _, file := range bl.files {
		own := sha256.New()
		if err := b.copyFile(io.MultiWriter(own, whole), file, buf); err != nil {
			return err
		}
		file.Checksum, file.Offset = digestOf(own), offset
		offset += file.Size
	}
	bl.digest = digestOf(whole)
	for _, file := range bl.files {
		file.Blob = bl.digest
	}
	return nil
}

func (b *Bundle) hashAlone(bl *blob) error {
	file := bl.files[0]
	f, err := b.open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	bl.digest, err = filesum.Of(f.file, func() (string, error) {
		h := sha256.New()
		_, err := io.CopyBuffer(h, f, make([]byte, 128<<10))
		return digestOf(h), err
	})
	file.Checksum, file.Blob = bl.digest, bl.digest
	return err
}

func digestOf(h hash.Hash) string { return fmt.Sprintf("sha256:%x", h.Sum(nil)) }

// copyFile checks the file's size, and its checksum once it has one.
func (b *Bundle) copyFile(w io.Writer, file *source.File, buf []byte) error {
	f, err := b.open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.CopyBuffer(w, f, buf)
	return err
}

func (b *Bundle) open(file *source.File) (*localFile, error) {
	f, err := openUnder(b.root, file.Path, b.confined)
	if err != nil {
		return nil, readFailure(filepath.Join(b.root, file.Path), err)
	}
	return &localFile{f, verify.NewReader(f, file.Size, file.Checksum)}, nil
}

// localFile fails if the file is no longer as it was listed.
type localFile struct {
	file    *os.File
	checked io.Reader
}

func (f *localFile) Read(p []byte) (int, error) {
	n, err := f.checked.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = readFailure(f.file.Name(), err)
	}
	return n, err
}

func (f *localFile) Close() error { return f.file.Close() }

func readFailure(hostPath string, err error) error {
	if errors.Is(err, verify.ErrMismatch) || errors.Is(err, fs.ErrNotExist) {
		return fault.Permanent(fault.SourceChanged, "%s changed while it was being uploaded: try again once nothing is writing to it", hostPath)
	}
	return unreadable(err)
}

// Open reads one of the bundle's files from the disk, and fails if it is no longer as it was listed.
func (b *Bundle) Open(file source.File) (io.ReadCloser, error) {
	f, err := b.open(&file)
	if err != nil {
		return nil, err
	}
	return f, nil
}

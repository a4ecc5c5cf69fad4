package git

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/slipway-ml/slipway/internal/fault"
)

const (
	// maxObjectBytes bounds memory, since go-git reads each object whole.
	maxObjectBytes = 256 << 20
	// objectsPerFile leaves room for directories, and for history.
	objectsPerFile = 8
)

// pack is the objects that a server sent.
type pack struct {
	*packfile.Packfile
	// maxBytes is the most that they may unpack to.
	maxBytes int64
}

// packFile is a file as go-git takes it, whose reads end with ctx.
type packFile struct {
	*os.File
	ctx context.Context
}

func (packFile) Lock() error   { return nil }
func (packFile) Unlock() error { return nil }

func (f packFile) Read(p []byte) (int, error) {
	if err := context.Cause(f.ctx); err != nil {
		return 0, err
	}
	return f.File.Read(p)
}

// openPack names each object by its own hash, so that a commit's name vouches for all of its files.
func (r Remote) openPack(ctx context.Context, name string) (pack, error) {
	in, err := os.Open(name)
	if err != nil {
		return pack{}, err
	}
	file := packFile{in, ctx}
	size, err := file.Seek(0, io.SeekEnd)
	maxBytes := max(int64(min(float64(size)*float64(r.Limits.UnpackRatio), 1<<61)), r.Limits.UnpackBytes)
	if err == nil {
		err = r.weigh(file, maxBytes)
	}
	var index idxfile.Index
	if err == nil {
		index, err = indexOf(file)
	}
	if err != nil {
		in.Close()
		return pack{}, r.broken(ctx, err)
	}
	return pack{packfile.NewPackfileWithCache(index, nil, file, cache.NewObjectLRU(32*cache.MiByte), 0), maxBytes}, nil
}

func indexOf(file packFile) (idxfile.Index, error) {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	var index idxfile.Writer
	parser, err := packfile.NewParser(packfile.NewScanner(file), &index)
	if err == nil {
		_, err = parser.Parse()
	}
	if err != nil {
		return nil, err
	}
	return index.Index()
}

// weigh holds the objects to the limits before any of them is in memory.
func (r Remote) weigh(file packFile, maxBytes int64) error {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	objects := packfile.NewScanner(file)
	_, count, err := objects.Header()
	if err != nil {
		return err
	}
	if int64(count)/objectsPerFile > int64(r.Limits.ModelFiles) {
		return r.tooMany()
	}
	left := uint64(maxBytes)
	for range count {
		header, err := objects.NextObjectHeader()
		if err != nil {
			return err
		}
		size := uint64(header.Length)
		if size <= maxObjectBytes {
			var head firstBytes
			if _, _, err := objects.NextObject(&head); err != nil {
				return err
			}
			if header.Type.IsDelta() { // It starts with the sizes of its base and of its result.
				_, n := binary.Uvarint(head)
				result, m := binary.Uvarint(head[max(n, 0):])
				if n <= 0 || m <= 0 {
					return errors.New("a delta has no size")
				}
				size = max(size, result)
			}
		}
		if size > maxObjectBytes {
			return fault.Permanent(fault.LimitExceeded, "%s holds a file of %s, and those of a git context may have %s; give an archive, or make the file a model",
				r.Name(), humanize.IBytes(size), humanize.IBytes(maxObjectBytes))
		}
		if size > left {
			return r.tooLarge(maxBytes)
		}
		left -= size
	}
	return nil
}

// firstBytes keeps as much of what is written as two sizes can take.
type firstBytes []byte

func (f *firstBytes) Write(p []byte) (int, error) {
	*f = append(*f, p[:min(len(p), 2*binary.MaxVarintLen64-len(*f))]...)
	return len(p), nil
}

func (r Remote) tooMany() error {
	return fault.Permanent(fault.LimitExceeded, "%s holds more than %d files; the operator can raise limits.modelFiles", r.Name(), r.Limits.ModelFiles)
}

func (r Remote) tooLarge(maxBytes int64) error {
	return fault.Permanent(fault.LimitExceeded,
		"%s unpacks to more than %d bytes; the operator can raise limits.unpackRatio or limits.unpackBytes", r.Name(), maxBytes)
}

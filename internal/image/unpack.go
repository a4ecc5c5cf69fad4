package image

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/source"
)

const (
	rootName   = "rootfs"
	configName = "config.json"
	bufferSize = 256 << 10
)

// Unpacked is an image on disk.
type Unpacked struct {
	// Root is the directory that stands for "/". No link in it leads out of it.
	Root   string
	Config v1.Config
}

// Unpack puts the layers after img.BaseLayers in cacheDir, unless they are
// there already: then it needs no registry. Processes may share cacheDir.
func Unpack(ctx context.Context, client *registry.Client, namespace string, img revision.Image, cacheDir string) (Unpacked, error) {
	_, digest, _ := strings.Cut(img.Ref, "@")
	if !source.ValidChecksum(digest) {
		return Unpacked{}, fault.Permanent(fault.InvalidImage, "the image %s is not pinned to a digest", img.Ref)
	}
	// One digest may be run both as a build's result and as a ready-made image.
	name := strings.Replace(digest, ":", "-", 1)
	if img.BaseLayers != 0 {
		name += fmt.Sprintf("-after-%d", img.BaseLayers)
	}
	dir, err := filepath.Abs(filepath.Join(cacheDir, name))
	if err != nil {
		return Unpacked{}, err
	}
	if unpacked, err := load(dir); err == nil {
		return unpacked, nil
	}
	if err := os.MkdirAll(cacheDir, 0o755); err != nil {
		return Unpacked{}, classifyDisk(err, cacheDir)
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return Unpacked{}, fmt.Errorf("wait for another process to unpack %s: %w", img.Ref, err)
	}
	defer lock.Close()
	if unpacked, err := load(dir); err == nil {
		return unpacked, nil
	}
	remote, err := client.Image(ctx, namespace, img.Ref)
	if err != nil {
		return Unpacked{}, err
	}
	if err := publish(dir, func(partial string) error { return fill(partial, remote, img.BaseLayers) }); err != nil {
		return Unpacked{}, fmt.Errorf("unpack %s: %w", img.Ref, classifyDisk(err, cacheDir))
	}
	return load(dir)
}

func load(dir string) (Unpacked, error) {
	unpacked := Unpacked{Root: filepath.Join(dir, rootName)}
	data, err := os.ReadFile(filepath.Join(dir, configName))
	if err == nil {
		err = json.Unmarshal(data, &unpacked.Config)
	}
	if err == nil {
		_, err = os.Stat(unpacked.Root)
	}
	return unpacked, err
}

// publish gives dir its name only once it is whole and on disk. The caller holds its lock.
func publish(dir string, fill func(partial string) error) error {
	partial := dir + ".partial"
	defer os.RemoveAll(partial)
	// What a crash, or someone's tidying, left behind.
	if err := errors.Join(os.RemoveAll(partial), os.RemoveAll(dir)); err != nil {
		return err
	}
	if err := fill(partial); err != nil {
		return err
	}
	if err := syncTree(partial); err != nil {
		return err
	}
	if err := os.Rename(partial, dir); err != nil {
		return err
	}
	return syncPath(filepath.Dir(dir))
}

func fill(dir string, img v1.Image, skip int) error {
	layers, err := img.Layers()
	if err != nil {
		return err
	}
	if skip < 0 || skip > len(layers) {
		return fault.Permanent(fault.InvalidImage, "it has %d layers, so %d cannot be its base's", len(layers), skip)
	}
	file, err := img.ConfigFile()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(dir, rootName), 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(filepath.Join(dir, rootName))
	if err != nil {
		return err
	}
	defer root.Close()
	t := &tree{root: root, buf: make([]byte, bufferSize)}
	for _, l := range layers[skip:] {
		if err := applyLayer(t, l); err != nil {
			return err
		}
	}
	// As a container runtime does.
	if _, err := t.makeDir(file.Config.WorkingDir); err != nil {
		return classifyContent(err)
	}
	config, err := json.Marshal(file.Config)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, configName), config, 0o644)
}

func applyLayer(t *tree, l v1.Layer) error {
	blob, err := l.Compressed()
	if err != nil {
		return err
	}
	defer blob.Close()
	buffered := bufio.NewReaderSize(blob, bufferSize)
	archive, err := decompress(buffered)
	if err != nil {
		return classifyContent(err)
	}
	err = t.apply(archive)
	archive.Close()
	if err != nil {
		return classifyContent(err)
	}
	// The digest is checked at the end of the blob, which lies past the end of the archive.
	_, err = io.Copy(io.Discard, buffered)
	return err
}

// decompress goes by the content, as runtimes do, since media types are often wrong.
func decompress(r *bufio.Reader) (io.ReadCloser, error) {
	magic, err := r.Peek(4)
	switch {
	case err != nil && err != io.EOF:
		return nil, err
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		return gzip.NewReader(r)
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(r), nil
}

// classifyContent blames the image for what neither the registry nor the disk caused.
func classifyContent(err error) error {
	if _, classified := errors.AsType[*fault.Error](err); classified {
		return err
	}
	for _, other := range []error{context.Canceled, context.DeadlineExceeded, syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.EMFILE, syscall.ENFILE} {
		if errors.Is(err, other) {
			return err
		}
	}
	return fault.Permanent(fault.InvalidImage, "a layer is malformed: %w", err)
}

// syncTree syncs many files at once, which lets the file system commit them together.
func syncTree(dir string) error {
	var group errgroup.Group
	group.SetLimit(32)
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type()&fs.ModeSymlink == 0 {
			group.Go(func() error { return syncPath(name) })
		}
		return err
	})
	return errors.Join(err, group.Wait())
}

func syncPath(name string) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// Package benchwork is what the benchmarks move: files like a model's, and an origin that serves them.
package benchwork

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/source"
)

const (
	// ShardBytes makes 2 GiB of four shards.
	ShardBytes = 512 << 20
	smallBytes = 4 << 10
	// partBytes is what `aws s3 cp` uploads a large file in.
	partBytes = 8 << 20
)

// object is a file of the work, with all that an origin says about it.
type object struct {
	name string
	size int64
	seed uint64
	// at is the origin's copy. It is empty for a small file, which is made up for each request.
	at                           string
	sha256, gitSHA1, etag, crc64 string
}

// Model is sorted by name.
type Model []object

// noise is normally distributed bf16, which compresses as weights do.
var noise = func() (block []byte) {
	for random := rand.New(rand.NewChaCha8([32]byte{})); len(block) < 1<<20; {
		block = binary.LittleEndian.AppendUint16(block, uint16(math.Float32bits(float32(random.NormFloat64()*0.02))>>16))
	}
	return block
}()

// writeTo costs next to nothing beyond the writes. No two blocks of the work are the same.
func (o object) writeTo(w io.Writer) error {
	block := slices.Clone(noise[:min(o.size, int64(len(noise)))])
	for at := int64(0); at < o.size; at += int64(len(block)) {
		binary.BigEndian.PutUint64(block, o.seed<<40|uint64(at))
		if _, err := w.Write(block); err != nil {
			return err
		}
	}
	return nil
}

func (o object) save(path string) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(o.writeTo(f), f.Close())
}

func newObject(name string, size int64, seed int) object {
	o := object{name: name, size: size, seed: uint64(seed)}
	etag, suffix := md5.New(), ""
	if size > partBytes {
		etag, suffix = source.NewHash(fmt.Sprint("md5-", partBytes), size), fmt.Sprint("-", size/partBytes)
	}
	sha, git, crc := sha256.New(), source.NewHash("gitsha1", size), source.NewHash("crc64nvme", size)
	_ = o.writeTo(io.MultiWriter(sha, git, crc, etag)) // Hashes do not fail.
	o.sha256, o.gitSHA1 = hex.EncodeToString(sha.Sum(nil)), hex.EncodeToString(git.Sum(nil))
	o.etag, o.crc64 = hex.EncodeToString(etag.Sum(nil))+suffix, base64.StdEncoding.EncodeToString(crc.Sum(nil))
	return o
}

// Shards writes n large files to dir. size is a multiple of 8 MiB.
func Shards(dir string, n int, size int64) (Model, error) {
	var shards Model
	for i := range n {
		o := newObject(fmt.Sprintf("model-%05d.safetensors", i), size, 1<<20+i)
		o.at = filepath.Join(dir, o.name)
		if err := o.save(o.at); err != nil {
			return nil, err
		}
		shards = append(shards, o)
	}
	return shards, nil
}

// Repeated serves the same shards under more names, to spare the origin's disk and memory.
func Repeated(shards Model, times int) Model {
	all := slices.Repeat(shards, times)
	for i := range all {
		all[i].name = fmt.Sprintf("model-%05d.safetensors", i)
	}
	return all
}

// SmallFiles are on no disk.
func SmallFiles(n int) Model {
	files := make(Model, n)
	for i := range files {
		files[i] = newObject(fmt.Sprintf("small-%05d.json", i), smallBytes, i)
	}
	return files
}

func (m Model) find(name string) (object, bool) {
	i, ok := slices.BinarySearchFunc(m, name, func(o object, name string) int { return strings.Compare(o.name, name) })
	if !ok {
		return object{}, false
	}
	return m[i], true
}

// Write puts the files in a new directory.
func (m Model) Write(dir string) error {
	err := os.Mkdir(dir, 0o755)
	for _, f := range m {
		if err == nil {
			err = f.save(filepath.Join(dir, f.name))
		}
	}
	return err
}

// Digest is the model's, as Slipway reports it.
func (m Model) Digest() string {
	var listing source.Listing
	for _, f := range m {
		listing.Files = append(listing.Files, source.File{Path: f.name, Checksum: "sha256:" + f.sha256})
	}
	digest, _ := listing.ModelDigest()
	return digest
}

// Verify compares every byte in dir with the work.
func (m Model) Verify(dir string) error {
	for _, o := range m {
		f, err := os.Open(filepath.Join(dir, o.name))
		if err != nil {
			return err
		}
		err = o.writeTo(&comparer{file: f})
		if _, extra := f.Read(make([]byte, 1)); err == nil && !errors.Is(extra, io.EOF) {
			err = errors.New("it is too long")
		}
		f.Close()
		if err != nil {
			return &fs.PathError{Op: "verify", Path: f.Name(), Err: err}
		}
	}
	return nil
}

// comparer fails a write that is not what the file holds next.
type comparer struct {
	file io.Reader
	got  []byte
}

func (c *comparer) Write(want []byte) (int, error) {
	c.got = slices.Grow(c.got[:0], len(want))[:len(want)]
	if _, err := io.ReadFull(c.file, c.got); err != nil {
		return 0, err
	}
	if string(c.got) != string(want) {
		return 0, errors.New("it has wrong bytes")
	}
	return len(want), nil
}

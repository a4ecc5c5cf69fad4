package source

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/minio/crc64nvme"
)

// NewHash returns the hash that a checksum's algorithm names, for a file of
// the given size, or nil if it is unknown. NAME-PARTSIZE is the hash of the
// hashes of the file's parts, as S3 gives it for a multipart upload.
func NewHash(algorithm string, size int64) hash.Hash {
	switch algorithm {
	case "sha256":
		return sha256.New()
	case "sha512":
		return sha512.New()
	case "sha1":
		return sha1.New()
	case "md5":
		return md5.New()
	case "crc32":
		return crc32.NewIEEE()
	case "crc32c":
		return crc32.New(crc32.MakeTable(crc32.Castagnoli))
	case "crc64nvme":
		return crc64nvme.New()
	case "gitsha1":
		h := sha1.New()
		fmt.Fprintf(h, "blob %d\x00", size)
		return h
	}
	name, part, multipart := strings.Cut(algorithm, "-")
	if partSize, err := strconv.ParseInt(part, 10, 64); multipart && err == nil && partSize > 0 && NewHash(name, 0) != nil {
		return &parts{Hash: NewHash(name, 0), name: name, size: partSize}
	}
	return nil
}

// parts hashes the hashes of parts. The embedded hash has the current part.
type parts struct {
	hash.Hash
	name         string
	size, filled int64
	sums         []byte
}

func (p *parts) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if p.filled == p.size {
			p.sums, p.filled = p.Hash.Sum(p.sums), 0
			p.Hash.Reset()
		}
		n, _ := p.Hash.Write(rest[:min(int64(len(rest)), p.size-p.filled)])
		rest, p.filled = rest[n:], p.filled+int64(n)
	}
	return len(data), nil
}

func (p *parts) Sum(prefix []byte) []byte {
	whole := NewHash(p.name, 0)
	whole.Write(p.sums)
	whole.Write(p.Hash.Sum(nil))
	return whole.Sum(prefix)
}

func (p *parts) Reset() {
	p.Hash.Reset()
	p.sums, p.filled = nil, 0
}

// ValidChecksum reports whether s is ALGORITHM:HEX, in lower case, of a known algorithm.
func ValidChecksum(s string) bool {
	algorithm, sum, _ := strings.Cut(s, ":")
	h := NewHash(algorithm, 0)
	return h != nil && len(sum) == 2*h.Size() && strings.Trim(sum, "0123456789abcdef") == ""
}

// SHA256 returns the file's SHA-256 in hex, if that is its checksum.
func (f File) SHA256() (string, bool) {
	if sum, ok := strings.CutPrefix(f.Checksum, "sha256:"); ok {
		return sum, true
	}
	return "", false
}

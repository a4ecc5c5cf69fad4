package source

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"hash"
	"strings"
)

// NewHash returns the hash that a checksum's algorithm names, or nil if it is unknown.
func NewHash(algorithm string) hash.Hash {
	switch algorithm {
	case "sha256":
		return sha256.New()
	case "sha512":
		return sha512.New()
	case "sha1":
		return sha1.New()
	case "md5":
		return md5.New()
	}
	return nil
}

// ValidChecksum reports whether s is ALGORITHM:HEX, in lower case, of a known algorithm.
func ValidChecksum(s string) bool {
	algorithm, sum, _ := strings.Cut(s, ":")
	h := NewHash(algorithm)
	return h != nil && len(sum) == 2*h.Size() && strings.Trim(sum, "0123456789abcdef") == ""
}

// SHA256 returns the file's SHA-256 in hex, if that is its checksum.
func (f File) SHA256() (string, bool) {
	if sum, ok := strings.CutPrefix(f.Checksum, "sha256:"); ok {
		return sum, true
	}
	return "", false
}

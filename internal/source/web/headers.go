package web

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/slipway-ml/slipway/internal/source"
)

// Describe reads what a 200 or 206 says of the whole file. Size is -1 if it does not say.
func Describe(resp *http.Response) source.File {
	f := source.File{Size: resp.ContentLength, Version: etag(resp), Checksum: checksumOf(resp)}
	if resp.StatusCode == http.StatusPartialContent {
		_, f.Size = contentRange(resp)
	}
	// A weak ETag may stay the same when the bytes change.
	if f.Version == "" || strings.HasPrefix(f.Version, "W/") {
		f.Version = lastModified(resp)
	}
	return f
}

// etag is escaped if it would not survive a listing's JSON.
func etag(resp *http.Response) string {
	tag := resp.Header.Get("ETag")
	if !utf8.ValidString(tag) {
		return strings.Trim(strconv.Quote(tag), `"`)
	}
	return tag
}

func lastModified(resp *http.Response) string {
	modified, err := http.ParseTime(resp.Header.Get("Last-Modified"))
	if err != nil {
		return ""
	}
	return modified.UTC().Format(http.TimeFormat)
}

// contentRange returns -1 for what a 206 does not say.
func contentRange(resp *http.Response) (first, total int64) {
	first, total = -1, -1
	var last int64
	_, _ = fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &total)
	return first, total
}

// change says how an answer differs from the pin, or returns "".
func change(pinned source.File, resp *http.Response) string {
	now := Describe(resp)
	if now.Size >= 0 && now.Size != pinned.Size {
		return fmt.Sprintf("it had %d bytes and now has %d", pinned.Size, now.Size)
	}
	// Equal checksums outweigh the version: the file was only touched, or comes from a mirror.
	if algorithm, _, ok := strings.Cut(pinned.Checksum, ":"); ok && strings.HasPrefix(now.Checksum, algorithm+":") {
		if now.Checksum == pinned.Checksum {
			return ""
		}
		return fmt.Sprintf("its checksum was %s and is now %s", pinned.Checksum, now.Checksum)
	}
	version := strings.TrimPrefix(etag(resp), "W/")
	if _, err := http.ParseTime(pinned.Version); err == nil {
		version = lastModified(resp)
	}
	if pinned.Version != "" && version != "" && version != pinned.Version {
		return fmt.Sprintf("its version was %s and is now %s", pinned.Version, version)
	}
	return ""
}

// checksumOf prefers SHA-256 even to SHA-512, since the store finds files by it.
func checksumOf(resp *http.Response) string {
	offers := slices.Concat(resp.Header.Values("Repr-Digest"), resp.Header.Values("Digest"))
	offers = append(offers, "sha-256="+resp.Header.Get("X-Checksum-Sha256"))
	if resp.StatusCode == http.StatusOK { // That of a 206 covers only the range.
		offers = append(offers, "md5="+resp.Header.Get("Content-MD5"))
	}
	for _, algorithm := range []struct{ header, name string }{{"sha-256", "sha256"}, {"sha-512", "sha512"}, {"sha", "sha1"}, {"md5", "md5"}} {
		for offer := range strings.SplitSeq(strings.Join(offers, ","), ",") {
			key, value, _ := strings.Cut(strings.TrimSpace(offer), "=")
			if !strings.EqualFold(key, algorithm.header) {
				continue
			}
			value, _, _ = strings.Cut(value, ";")
			value = strings.Trim(value, ":")
			if sum := algorithm.name + ":" + strings.ToLower(value); source.ValidChecksum(sum) {
				return sum
			}
			raw, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
			if sum := algorithm.name + ":" + hex.EncodeToString(raw); err == nil && source.ValidChecksum(sum) {
				return sum
			}
		}
	}
	return ""
}

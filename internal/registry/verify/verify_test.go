package verify

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestReader(t *testing.T) {
	hello := Digest([]byte("hello"))
	for _, c := range []struct {
		name, content string
		size          int64
		checksum      string
		ok            bool
	}{
		{"right", "hello", 5, hello, true},
		{"md5", "hello", 5, "md5:5d41402abc4b2a76b9719d911017c592", true},
		{"size alone", "hello", 5, "", true},
		{"empty", "", 0, Digest(nil), true},
		{"one wrong byte", "hellO", 5, hello, false},
		{"short", "hell", 5, "", false},
		{"long", "hello!", 5, hello, false},
		{"empty with another checksum", "", 0, hello, false},
		{"unknown algorithm", "hello", 5, "crc:1", false},
	} {
		for _, wrap := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			got, err := io.ReadAll(NewReader(wrap(strings.NewReader(c.content)), c.size, c.checksum))
			if c.ok && (err != nil || string(got) != c.content) {
				t.Errorf("%s: got %q, %v", c.name, got, err)
			}
			if !c.ok && (!errors.Is(err, ErrMismatch) || c.size > 0 && int64(len(got)) >= c.size) {
				t.Errorf("%s: got %q, %v; want a mismatch before the last byte", c.name, got, err)
			}
		}
	}
}

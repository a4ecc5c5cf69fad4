// Package textfile reads text as editors and shells save it.
package textfile

import (
	"bytes"
	"errors"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode follows and drops a byte order mark, such as the one of UTF-16 that
// PowerShell writes. Text without one is left as it is.
func Decode(data []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return "", errors.New("it is not text in one encoding; save it as UTF-8")
	}
	return string(text), nil
}

package display

import (
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

// escapes matches whole colour and cursor sequences, whose printable tails would be litter.
var escapes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]`)

// Clean removes what could steer a terminal. Line feeds and tabs stay.
func Clean(s string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, escapes.ReplaceAllString(s, ""))
}

// OneLine is [Clean] text with each run of white space made one space.
func OneLine(s string) string { return strings.Join(strings.Fields(Clean(s)), " ") }

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	if safe, ok := w.(cleaner); ok {
		w = safe.w
	}
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Safe cleans all that is written to w if it is a terminal. A pipe gets the bytes as they are.
func Safe(w io.Writer) io.Writer {
	if IsTerminal(w) {
		return cleaner{w}
	}
	return w
}

type cleaner struct{ w io.Writer }

func (c cleaner) Write(p []byte) (int, error) {
	if _, err := io.WriteString(c.w, Clean(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Bytes is a size such as "1.5 MiB".
func Bytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

// Count is a number with its noun, such as "1 file" or "3 files".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Duration is rounded to what a person cares about.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

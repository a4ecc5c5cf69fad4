package steps

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	maxLineBytes = 4 << 10
	// maxHeldBytes is far more than is shown of a line, so that no secret is cut before it is masked.
	maxHeldBytes = 1 << 20
	// minMaskedLine spares the braces of a secret that is JSON.
	minMaskedLine = 4
	tailLines     = 10
	// maxTailLineBytes keeps a failure small enough for a Job to report.
	maxTailLineBytes = 240
)

var (
	escapes  = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))`)
	urlLogin = regexp.MustCompile(`://[^/\s"?]+@`)
	// urlQuery may be signed. pip also prints a URL from its path on.
	urlQuery = regexp.MustCompile(`(https?://[^\s"?]*)\?[^\s"]*|(: /[^\s"?]*)\?[\w-]+=[^\s"]*`)
)

// Mask makes what a build prints fit to show. Its zero value knows no secret.
type Mask struct{ secrets *strings.Replacer }

// NewMask hides the values, each line of them, and their usual encodings.
func NewMask(secrets map[string][]byte) Mask {
	forms := map[string]bool{}
	for _, value := range secrets {
		text := strings.TrimSpace(string(value))
		forms[plain(text)], forms[url.QueryEscape(text)] = true, true
		for _, form := range strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
			if form = strings.TrimSpace(plain(form)); len(form) >= minMaskedLine {
				forms[form] = true
			}
		}
		for _, data := range [][]byte{value, []byte(text)} {
			// The base64 program wraps its lines at 76.
			for form := range slices.Chunk([]byte(base64.RawStdEncoding.EncodeToString(data)), 76) {
				if len(form) >= 2*minMaskedLine {
					forms[string(form)] = true
				}
			}
		}
	}
	delete(forms, "")
	var pairs []string
	// The first to match wins, and one secret may begin with another.
	for _, form := range slices.SortedFunc(maps.Keys(forms), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, form, "***")
	}
	return Mask{strings.NewReplacer(pairs...)}
}

// Clean returns one line as plain text of a bounded length, with no secret, and no login or query in a URL.
func (m Mask) Clean(line string) string {
	line = plain(line)
	if m.secrets != nil {
		line = m.secrets.Replace(line)
	}
	line = urlQuery.ReplaceAllString(urlLogin.ReplaceAllString(line, "://***@"), "$1$2")
	return shorten(strings.TrimRight(line, " \t"), maxLineBytes)
}

func plain(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n':
			return ' '
		case r != '\t' && unicode.IsControl(r):
			return -1
		}
		return r
	}, escapes.ReplaceAllString(text, ""))
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// Lines is a writer that passes on whole lines. As on a terminal, a carriage return starts a line anew.
type Lines struct {
	Line     func(string)
	held     []byte
	returned bool
}

func (l *Lines) Write(p []byte) (int, error) {
	for _, b := range p {
		switch {
		case b == '\n':
			l.Flush()
		case b == '\r':
			l.returned = true
		case l.returned:
			l.held, l.returned = append(l.held[:0], b), false
		case len(l.held) < maxHeldBytes:
			l.held = append(l.held, b)
		}
	}
	return len(p), nil
}

// Flush passes on a line that has not ended.
func (l *Lines) Flush() {
	if len(l.held) > 0 {
		l.Line(string(l.held))
	}
	l.held, l.returned = l.held[:0], false
}

// Tail is the last few lines of a log.
type Tail []string

// Add takes a line that is clean.
func (t *Tail) Add(line string) {
	if line != "" {
		*t = append((*t)[max(0, len(*t)-tailLines+1):], shorten(line, maxTailLineBytes))
	}
}

// String ends a message with the lines, if there are any.
func (t Tail) String() string {
	if len(t) == 0 {
		return ""
	}
	return ". Its last lines:\n  " + strings.Join(t, "\n  ")
}

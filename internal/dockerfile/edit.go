package dockerfile

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

// span is some bytes of a line. Both count from 0.
type span struct{ line, from, to int }

// edit puts an image's pin in a span, or else text.
type edit struct {
	span
	image, text string
}

// replace makes an edit to node.Original[from:to], which may be broken over lines. The new
// text goes on the last of them, since an empty one there would join the next instruction.
func (f *File) replace(node *parser.Node, from, to int, with edit) {
	offset := 0
	for _, piece := range f.pieces(node) {
		end := offset + piece.to - piece.from
		if from < end && offset < to {
			var e edit
			if to <= end {
				e = with
			}
			e.span = span{piece.line, piece.from + max(from-offset, 0), piece.from + min(to, end) - offset}
			f.edits = append(f.edits, e)
		}
		offset = end
	}
}

// pieces are the spans that the parser joined into node.Original.
func (f *File) pieces(node *parser.Node) (pieces []span) {
	for i := node.StartLine - 1; i < node.EndLine; i++ {
		line := strings.TrimRight(f.lines[i], "\r\n")
		words := strings.TrimLeftFunc(line, unicode.IsSpace)
		if words == "" || words[0] == '#' {
			continue
		}
		piece := span{line: i, to: len(line)}
		if len(pieces) == 0 {
			piece.from = len(line) - len(words)
		}
		rest, continued := strings.CutSuffix(strings.TrimRight(line, " \t"), string(f.escape))
		if !continued || strings.HasSuffix(rest, string(f.escape)) {
			return append(pieces, piece)
		}
		piece.to = len(rest)
		pieces = append(pieces, piece)
	}
	return pieces
}

// word finds the nth word of an instruction, counting its keyword as 0, and quoting as flags do.
func (f *File) word(text string, n int) (from, to int) {
	isSpace := func(at int) bool { return strings.IndexByte(" \t\v\f\r", text[at]) >= 0 }
	for range n + 1 {
		for from = to; from < len(text) && isSpace(from); {
			from++
		}
		var quote byte
		for to = from; to < len(text) && (quote != 0 || !isSpace(to)); to++ {
			switch c := text[to]; {
			case c == f.escape && to+1 < len(text):
				to++
			case c == quote:
				quote = 0
			case quote == 0 && (c == '"' || c == '\''):
				quote = c
			}
		}
	}
	return from, to
}

// replaceSource edits the name after from= in the nth word of an instruction.
func (f *File) replaceSource(node *parser.Node, n int, name string, with edit) error {
	from, to := f.word(node.Original, n)
	value := regexp.MustCompile(`^(?:--|.*[=,"'])(?i:from)=["']?(` + regexp.QuoteMeta(name) + `)(?:$|[,"'\\` + "`])")
	match := value.FindStringSubmatchIndex(node.Original[from:to])
	if match == nil {
		return f.invalid(node.StartLine, "write from=%s with no quotes or escapes inside it, so that it can be pinned", name)
	}
	f.replace(node, from+match[2], from+match[3], with)
	return nil
}

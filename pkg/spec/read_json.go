package spec

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*["/]`)

// readJSON reads a stream of JSON values, which a YAML parser cannot: it
// refuses surrogate pairs, some escapes and a second value. isJSON is false if
// the text should be read as YAML.
func readJSON(text string, maxBytes int, errs *Error) (roots []*yaml.Node, isJSON bool) {
	if !jsonStart.MatchString(text) {
		return nil, false
	}
	if offset, err := checkJSON(text); err != nil {
		line := 1 + strings.Count(text[:offset], "\n")
		if strings.HasPrefix(text[offset:], "/") {
			// YAML would take the comment for part of a value.
			errs.add("", line, "invalid JSON: it has no comments; remove this one, or write YAML")
			return nil, true
		}
		var asYAML Error
		if readYAML(text, maxBytes, &asYAML); asYAML.tooLarge || len(asYAML.Problems) == 0 {
			return nil, false
		}
		errs.add("", line, "invalid JSON: %v", err)
		return nil, true
	}
	r := newJSONReader(text, maxBytes)
	for r.dec.More() {
		root, err := r.value(false)
		if errors.Is(err, ErrTooLarge) {
			errs.addDocumentLimit(r.startLine, maxBytes)
			return nil, true
		} else if err != nil {
			errs.add("", r.line, "invalid JSON: %v", err)
			break
		}
		roots = append(roots, root)
	}
	return roots, true
}

// checkJSON returns the first syntax error and the offset of the byte at fault.
func checkJSON(text string) (int, error) {
	dec := json.NewDecoder(strings.NewReader(text))
	for {
		var value json.RawMessage
		err := dec.Decode(&value)
		if errors.Is(err, io.EOF) {
			return 0, nil
		}
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return min(max(0, int(syntax.Offset)-1), len(text)), err
		}
		if err != nil {
			return len(strings.TrimSpace(text)), errors.New("it ends before every bracket and quote is closed")
		}
	}
}

// jsonReader turns JSON into the nodes that the YAML parser gives.
type jsonReader struct {
	text     string
	dec      *json.Decoder
	maxBytes int

	offset, line           int // of the end of the last token
	startOffset, startLine int // of the current document
}

func newJSONReader(text string, maxBytes int) *jsonReader {
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	return &jsonReader{text: text, dec: dec, line: 1, maxBytes: maxBytes}
}

func (r *jsonReader) value(inDocument bool) (*yaml.Node, error) {
	token, err := r.dec.Token()
	if err != nil {
		return nil, err
	}
	end := int(r.dec.InputOffset())
	r.line += strings.Count(r.text[r.offset:end], "\n")
	r.offset = end
	if !inDocument {
		r.startOffset, r.startLine = end-1, r.line
	}
	if end-r.startOffset > r.maxBytes {
		return nil, ErrTooLarge
	}

	n := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line, Tag: tagNull}
	switch t := token.(type) {
	case string:
		n.Tag, n.Value, n.Style = tagString, t, yaml.DoubleQuotedStyle
	case json.Number:
		n.Tag, n.Value = tagFloat, t.String()
	case bool:
		n.Tag, n.Value = tagBool, strconv.FormatBool(t)
	case json.Delim:
		n.Kind, n.Tag = yaml.SequenceNode, tagList
		if t == '{' {
			n.Kind, n.Tag, inDocument = yaml.MappingNode, tagMap, true
		}
		for r.dec.More() {
			child, err := r.value(inDocument)
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, child)
		}
		_, err = r.dec.Token() // the closing bracket
	}
	return n, err
}

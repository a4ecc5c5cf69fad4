package local

import (
	"regexp"
	"strings"
)

// hostPaths maps directories as a container would see them to where they are on this host.
type hostPaths map[string]string

// separators are what may stand before and after a path inside a longer text.
const separators = "=:,; \t\r\n\"'"

var (
	urlStart = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*://[^\s"',]*`)
	variable = regexp.MustCompile(`\$\$|\$\([^)]*\)`)
)

// rewrite replaces the paths in text: alone, after --flag=, in lists and in file:// URLs, but in no other URL.
func (p hostPaths) rewrite(text string) string {
	var out strings.Builder
	for text != "" {
		if rest, ok := strings.CutPrefix(text, "file://"); ok {
			out.WriteString("file://")
			text = rest
		}
		skip := len(urlStart.FindString(text))
		if dir := p.longestPrefix(text); dir != "" {
			out.WriteString(p[dir])
			text = text[len(dir):]
		}
		end := len(text)
		if i := strings.IndexAny(text[skip:], separators); i >= 0 {
			end = skip + i + 1
		}
		out.WriteString(text[:end])
		text = text[end:]
	}
	return out.String()
}

func (p hostPaths) longestPrefix(text string) string {
	longest := ""
	for dir := range p {
		rest, ok := strings.CutPrefix(text, dir)
		if ok && len(dir) > len(longest) && (rest == "" || strings.ContainsAny(rest[:1], "/"+separators)) {
			longest = dir
		}
	}
	return longest
}

// expand rewrites the paths in text, and then expands it as Kubernetes does:
// $(NAME) is its value if it has one, and $$ is $. The values are on the host already.
func (p hostPaths) expand(text string, vars map[string]string) string {
	escaped := hostPaths{}
	for dir, onHost := range p {
		escaped[dir] = strings.ReplaceAll(onHost, "$", "$$")
	}
	return variable.ReplaceAllStringFunc(escaped.rewrite(text), func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, ok := vars[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}

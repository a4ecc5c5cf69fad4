package python

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/shlex"
)

var (
	comment = regexp.MustCompile(`(^|\s)#.*`)
	// requirement splits a line into "NAME[extras] @ ", what to install, extras, and markers or options.
	requirement = regexp.MustCompile(`^([\w.-]+\s*(\[[^\]]*\])?\s*@\s*)?(.*?)(\[[^\]]*\])?(\s*;.*|\s+--.*)?$`)
	editable    = regexp.MustCompile(`^(-e\s*|--editable[\s=]+)`)
	// uvFollows lists the options of a requirements file that mean the same to uv.
	// --index-url does not: pip lets it win over a variable, and uv does not.
	uvFollows = strings.Fields("-r --requirement -c --constraint --extra-index-url --no-index -f --find-links --no-binary --only-binary")
)

// position is a line of a requirements file.
type position struct {
	file string
	// name is what messages call it.
	name string
}

func (r *reader) readRequirements(ctx context.Context, name string) error {
	if _, done := r.texts[name]; done {
		return nil
	}
	text, err := readText(ctx, r.tree, name)
	if err != nil {
		return err
	}
	r.reading = append(r.reading, name)
	defer func() { r.reading = r.reading[:len(r.reading)-1] }()
	lines := logicalLines(text)
	for i, line := range lines {
		if lines[i], err = r.readLine(ctx, position{name, fmt.Sprintf("%s:%d", name, i+1)}, line); err != nil {
			return err
		}
	}
	r.texts[name] = strings.TrimRight(strings.Join(lines, "\n"), "\n") + "\n"
	return nil
}

// logicalLines joins continued lines and drops comments, as pip does. Each stays at its
// number, so that an installer's messages hold for the file as it was written.
func logicalLines(text string) []string {
	physical := strings.Split(text, "\n")
	lines := make([]string, len(physical))
	start := 0
	for i, line := range physical {
		line = strings.TrimRightFunc(strings.Map(plainSpace, line), unicode.IsSpace)
		bare := comment.ReplaceAllString(line, "")
		if rest, continued := strings.CutSuffix(bare, `\`); continued && bare == line && i+1 < len(physical) {
			lines[start] += rest
			continue
		}
		lines[start] = strings.TrimSpace(lines[start] + strings.TrimSuffix(bare, `\`))
		start = i + 1
	}
	return lines
}

// plainSpace undoes what pasting from a web page, or joining files, leaves unseen.
func plainSpace(c rune) rune {
	switch {
	case c == '\ufeff' || c == '\u200b':
		return -1
	case unicode.IsSpace(c):
		return ' '
	}
	return c
}

// readLine notes what a line needs, and returns it as it is to be installed.
func (r *reader) readLine(ctx context.Context, at position, line string) (string, error) {
	switch flag := editable.FindString(line); {
	case line == "":
		return "", nil
	case strings.ContainsRune(line, utf8.RuneError):
		return "", invalid("%s: the line is not UTF-8; save the file as UTF-8", at.name)
	case flag != "":
		line, local, err := r.readRequirement(at, strings.Trim(line[len(flag):], `"'`), true)
		if r.editable = r.editable || local; local && strings.Contains(line, " ") {
			line = `"` + line + `"`
		}
		return "-e " + line, err
	case strings.HasPrefix(line, "-"):
		return line, r.readOptions(ctx, at, line)
	}
	line, _, err := r.readRequirement(at, line, false)
	return line, err
}

// readRequirement spells a local one as a path from the context's root, the only form that both pip and uv take.
func (r *reader) readRequirement(at position, line string, isLocation bool) (_ string, local bool, _ error) {
	r.installs = true
	parts := requirement.FindStringSubmatch(line)
	named, extras, location, rest := parts[1], parts[2]+parts[4], parts[3], parts[5]
	isLocation = isLocation || named != "" || strings.HasPrefix(location, ".") || strings.HasPrefix(location, "file:") ||
		strings.ContainsAny(location, `/\`) || archiveName.MatchString(location)
	name, local := localPath(location)
	if !isLocation || !local {
		return line, false, nil
	}
	found, ok := r.locate(name, ".", path.Dir(at.file))
	if !ok {
		return "", false, missing(at, name)
	}
	r.keep(found)
	if found != "." {
		found = "./" + found
	}
	return found + extras + rest, true, nil
}

func missing(at position, name string) error {
	if absolute.MatchString(name) {
		return invalid("%s: %s is a path on the machine that wrote the file; name a version, or a path in the build context", at.name, name)
	}
	return invalid("%s: %s is not in the build context; check the path, and .dockerignore", at.name, name)
}

func (r *reader) readOptions(ctx context.Context, at position, line string) error {
	words, err := shlex.Split(line)
	if err != nil {
		return invalid("%s: a quote is not closed", at.name)
	}
	for i, word := range words {
		if !strings.HasPrefix(word, "-") || len(word) < 2 {
			continue
		}
		option, value := word[:2], word[2:]
		if option == "--" {
			option, value, _ = strings.Cut(word, "=")
		}
		if value == "" && i+1 < len(words) {
			value = words[i+1]
		}
		r.needsPip = r.needsPip || !slices.Contains(uvFollows, option)
		name, local := localPath(value)
		switch option {
		case "-r", "--requirement", "-c", "--constraint":
			if !local {
				r.installs = true
			} else if err := r.include(ctx, at, name); err != nil {
				return err
			}
		case "-f", "--find-links":
			// One that is not in the context may be in the base image.
			if found, ok := r.locate(name, path.Dir(at.file), "."); local && ok {
				r.keepLinks(found)
			}
		case "-i", "--index-url", "--extra-index-url":
			if found, ok := r.locate(name, "."); local && ok {
				r.keep(found)
			}
		}
	}
	return nil
}

func (r *reader) include(ctx context.Context, at position, name string) error {
	if name == "" {
		return invalid("%s: the option needs a file's path", at.name)
	}
	found, ok := r.locate(name, path.Dir(at.file))
	if !ok || !r.isFile(found) {
		return missing(at, name)
	}
	if slices.Contains(r.reading, found) {
		return invalid("%s: %s includes itself; take the line out", at.name, found)
	}
	return r.readRequirements(ctx, found)
}

package python

import (
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/source"
)

// reader gathers what installing needs.
type reader struct {
	tree snapshot.Tree
	// texts holds the requirements files, in the one form that every installer reads.
	texts map[string]string
	// reading lists the files that led to the current one.
	reading []string
	// paths are files and directories to keep. "." is the whole context.
	paths                        map[string]bool
	installs, editable, needsPip bool
}

func newReader(tree snapshot.Tree) *reader {
	return &reader{tree: tree, texts: map[string]string{}, paths: map[string]bool{}}
}

func under(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

func (r *reader) isFile(name string) bool {
	_, ok := r.tree.Find(name)
	return ok
}

// exists reports whether a path may be a file or a directory. Links are not followed.
func (r *reader) exists(name string) bool {
	return slices.ContainsFunc(r.tree.Listing.Files, func(f source.File) bool {
		return under(f.Path, name) || f.Link != "" && under(name, f.Path)
	})
}

// keep takes the whole context for a path that has links in it or above it, since they may lead anywhere.
func (r *reader) keep(name string) {
	if slices.ContainsFunc(r.tree.Listing.Files, func(f source.File) bool {
		return f.Link != "" && (under(f.Path, name) || under(name, f.Path))
	}) {
		name = "."
	}
	r.paths[name] = true
}

var archiveName = regexp.MustCompile(`(?i)\.(whl|zip|tgz|tbz|txz|tar|tar\.(gz|bz2|xz))$`)

// keepLinks keeps what --find-links reads: a page's directory, or the archives directly in a directory.
func (r *reader) keepLinks(name string) {
	if r.isFile(name) && !archiveName.MatchString(name) {
		r.keep(path.Dir(name))
		return
	}
	for _, f := range r.tree.Listing.Files {
		switch inside := path.Dir(f.Path) == name; {
		case under(name, f.Path), inside && archiveName.MatchString(f.Path):
			r.keep(f.Path)
		case inside && path.Ext(f.Path) == ".html":
			r.keep(name)
		}
	}
}

func (r *reader) files() snapshot.Tree {
	files := r.tree.Select(func(f source.File) bool {
		name := f.Path
		// Its rules have been applied. An engine would do so again, and hide what they spared or what is added below.
		if name == ".dockerignore" {
			return false
		}
		for !r.paths[name] && name != "." {
			name = path.Dir(name)
		}
		return r.paths[name]
	})
	for _, name := range slices.Sorted(maps.Keys(r.texts)) {
		text := r.texts[name]
		if file, ok := files.Find(name); ok {
			name = file.Path // where its links lead
		}
		files = files.With(name, []byte(text))
	}
	return files
}

var (
	urlScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]+:`)
	absolute  = regexp.MustCompile(`^(/|~|[a-zA-Z]:/)`)
)

// localPath is the path that a location names, with slashes. It reports false for another machine's.
func localPath(location string) (string, bool) {
	if rest, ok := strings.CutPrefix(location, "file:"); ok {
		rest, _, _ = strings.Cut(rest, "#")
		if location = rest; strings.HasPrefix(rest, "//") {
			location = rest[2:]
		}
		if plain, err := url.PathUnescape(location); err == nil {
			location = plain
		}
		// PDM and uv write this for the project's directory.
		if _, inProject, ok := strings.Cut(location, "${PROJECT_ROOT}"); ok {
			location = "." + inProject
		}
	} else if urlScheme.MatchString(location) || strings.HasPrefix(location, "${") {
		return "", false
	}
	return strings.ReplaceAll(location, `\`, "/"), true
}

// locate finds a local path in the context, relative to the first of the directories that has it.
func (r *reader) locate(name string, dirs ...string) (string, bool) {
	for _, dir := range dirs {
		if found := path.Join(dir, name); !absolute.MatchString(name) && !under(found, "..") && r.exists(found) {
			return found, true
		}
	}
	return "", false
}

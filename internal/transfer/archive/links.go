package archive

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/source"
)

const maxLinkHops = 40

// flatten lists the files as they are seen when every link is followed.
func (u *unpacker) flatten() ([]File, error) {
	w := walk{entries: u.entries, children: map[string][]string{}}
	// Links multiply files, so the count starts again.
	w.budget = budget{maxFiles: u.budget.maxFiles, maxBytes: u.budget.maxBytes}
	for _, name := range slices.Sorted(maps.Keys(u.entries)) {
		if name != "." {
			w.children[path.Dir(name)] = append(w.children[path.Dir(name)], name)
		}
	}
	if err := w.visit(".", ".", nil); err != nil {
		return nil, err
	}
	slices.SortFunc(w.files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return w.files, nil
}

type walk struct {
	entries  map[string]entry
	children map[string][]string
	budget   budget
	dirs     int
	files    []File
}

// visit lists the entry at under the given name.
func (w *walk) visit(name, at string, parents []string) error {
	at, err := w.follow(at)
	if err != nil {
		return err
	}
	if name != "." && !source.ValidPath(name) {
		return invalid("its links make the path %.200q too long", name)
	}
	if f := w.entries[at].file; f != nil {
		named := *f
		named.Path = name
		w.files = append(w.files, named)
		return w.budget.spend(1, f.Size)
	}
	if slices.Contains(parents, at) {
		return invalid("%q is a cycle of links", name)
	}
	if w.dirs++; w.dirs/4 > w.budget.maxFiles+1 {
		return invalid("its links make too many directories")
	}
	for _, child := range w.children[at] {
		if err := w.visit(path.Join(name, path.Base(child)), child, append(parents, at)); err != nil {
			return err
		}
	}
	return nil
}

// follow resolves a link one name at a time, as a file system would, since
// ".." after a link does not lead back to where the link is.
func (w *walk) follow(link string) (string, error) {
	at, rest := path.Dir(link), []string{path.Base(link)}
	for hops := 0; len(rest) > 0; {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		e, exists := w.entries[next]
		switch {
		case next == "..":
			return "", invalid("the link %q leads outside it", link)
		case !exists && next != ".":
			return "", invalid("the link %q leads to no file inside it", link)
		case e.link == "":
			at = next
		case hops == maxLinkHops:
			return "", invalid("%q is a cycle of links", link)
		default:
			hops++
			rest = append(strings.Split(e.link, "/"), rest...)
		}
	}
	return at, nil
}

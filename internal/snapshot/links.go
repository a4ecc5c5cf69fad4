package snapshot

import (
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

// maxLinkedFiles bounds what links may add to a directory, since links to directories multiply.
const maxLinkedFiles = 200_000

// Plain is what lies under a directory, in the form of a model: plain files with no
// modes. A link becomes the files that it leads to, which must be in the tree.
func (t Tree) Plain(dir string) (Tree, error) {
	var files []source.File
	from := map[string]string{}
	var visit func(name, at string, depth int) error
	visit = func(name, at string, depth int) error {
		at, found := t.follow(at)
		if len(found) == 0 || depth > maxLinkHops || len(files) > len(t.Listing.Files)+maxLinkedFiles {
			return fault.Permanent(fault.InvalidBuild,
				"%s in the build context is a link that leads outside it, to nothing or in a circle; put the files themselves there", path.Join(dir, name))
		}
		for _, f := range found {
			as := path.Join(name, f.Path[len(at):])
			if f.Link != "" {
				if err := visit(as, f.Path, depth+1); err != nil {
					return err
				}
				continue
			}
			from[as], f.Path, f.Executable = f.Path, as, false
			files = append(files, f)
		}
		return nil
	}
	if err := visit(".", path.Clean(dir), 0); err != nil {
		return Tree{}, err
	}
	whole := t
	t.Listing = source.Listing{Files: files}.Sorted()
	t.open = func(ctx context.Context, f source.File) (io.ReadCloser, error) {
		f.Path = from[f.Path]
		return whole.open(ctx, f)
	}
	return t, t.Listing.Validate()
}

// follow returns a path with no link in it, and the entries at or under that. It goes
// a name at a time, since ".." after a link does not lead back to where the link is.
func (t Tree) follow(name string) (at string, found []source.File) {
	at = "."
	for rest, hops := strings.Split(name, "/"), 0; len(rest) > 0; {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		switch file, _ := t.entry(next); {
		case next == "..", path.IsAbs(file.Link), hops > maxLinkHops:
			return "", nil
		case file.Link == "":
			at = next
		default:
			rest, hops = append(strings.Split(file.Link, "/"), rest...), hops+1
		}
	}
	if file, ok := t.entry(at); ok {
		return at, []source.File{file}
	}
	first := func(from string) int {
		i, _ := slices.BinarySearchFunc(t.Listing.Files, from, func(f source.File, name string) int { return strings.Compare(f.Path, name) })
		return i
	}
	return at, t.Listing.Files[first(at+"/"):first(at+"0")] // "0" follows "/".
}

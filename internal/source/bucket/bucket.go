// Package bucket holds what the sources of object stores share: how keys
// become a listing, how a range is checked, and how failures are explained.
package bucket

import (
	"context"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

// Location is what a URI names: an object, or the objects under a directory.
type Location struct {
	// Name is the URI as messages may show it.
	Name   string
	Bucket string
	// Key is empty for the whole bucket.
	Key string
}

var bucketName = regexp.MustCompile(`^[A-Za-z0-9$][A-Za-z0-9._-]*$`)

// Parse reads SCHEME://BUCKET/KEY. As in the vendors' tools, the key is not percent-decoded.
func Parse(uri string) (Location, error) {
	_, rest, _ := strings.Cut(uri, "://")
	return Locate(source.Redact(uri), rest)
}

// Locate reads BUCKET/KEY.
func Locate(name, bucketAndKey string) (Location, error) {
	bucket, key, _ := strings.Cut(bucketAndKey, "/")
	if !bucketName.MatchString(bucket) {
		return Location{}, fault.Permanent(fault.InvalidSource, "%s does not start with the name of a bucket or container; correct the URI", name)
	}
	if key != "" && !source.ValidPath(strings.TrimSuffix(key, "/")) {
		return Location{}, fault.Permanent(fault.InvalidSource, "%s has an empty, . or .. part in its path; correct the URI", name)
	}
	return Location{Name: name, Bucket: bucket, Key: key}, nil
}

func (l Location) prefix() string {
	if l.Key == "" {
		return ""
	}
	return strings.TrimSuffix(l.Key, "/") + "/"
}

// Of returns where a file is that Resolve listed for l.
func (l Location) Of(f source.File) Location {
	if f.Key != "" {
		return l
	}
	return Location{Name: strings.TrimSuffix(l.Name, "/") + "/" + f.Path, Bucket: l.Bucket, Key: l.prefix() + f.Path}
}

// Size is -1 where a store gave none, which a listing refuses. Read as 0, it would pass for an empty file.
func Size(given *int64) int64 {
	if given == nil {
		return -1
	}
	return *given
}

// Page is a part of a store's list. Each file's Path is its whole key.
type Page struct {
	Files []source.File
	// Next asks for the page that follows. It is empty on the last.
	Next string
}

// Store is an object store. Its errors are classified by package fault.
type Store interface {
	// List returns a page of the objects whose keys start with at.Key.
	List(ctx context.Context, at Location, page string) (Page, error)
	// Stat describes one object, all but its Path.
	Stat(ctx context.Context, at Location) (source.File, error)
}

// Resolve lists the files under a directory or, if there are none, the object of that name.
func Resolve(ctx context.Context, store Store, at Location, maxFiles int) (source.Listing, error) {
	files, listErr := list(ctx, store, at, maxFiles)
	if len(files) > 0 {
		if listErr != nil {
			return source.Listing{}, listErr
		}
		listing := source.Listing{Files: withoutParents(files)}.Sorted()
		if err := listing.Validate(); err != nil {
			return source.Listing{}, fault.Permanent(fault.InvalidSource, "%s: %w; rename or remove that object", at.Name, err)
		}
		return listing, nil
	}
	// An object may be readable where its bucket cannot be listed.
	if at.Key != at.prefix() && (listErr == nil || Is(listErr, fault.SourceDenied, fault.InvalidSource)) {
		f, err := stat(ctx, store, at)
		if err == nil && f.Size < 0 {
			return source.Listing{}, fault.Permanent(fault.InvalidSource, "%s does not say how large it is; name its directory, or check the endpoint", at.Name)
		}
		if err == nil {
			f.Path, f.Key = path.Base(at.Key), at.Key
			return source.Listing{Files: []source.File{f}}, nil
		}
		explained := Is(err, fault.SourceNotFound) || listErr != nil && fault.Of(err).Kind == fault.KindPermanent
		if !explained {
			return source.Listing{}, err
		}
	}
	if listErr != nil {
		return source.Listing{}, listErr
	}
	return source.Listing{}, fault.Permanent(fault.SourceNotFound, "%s is neither an object nor a directory with files in it; check the URI", at.Name)
}

func stat(ctx context.Context, store Store, at Location) (source.File, error) {
	ctx, cancel := Patient(ctx)
	defer cancel()
	return store.Stat(ctx, at)
}

// list returns what it found before an error too.
func list(ctx context.Context, store Store, at Location, maxFiles int) ([]source.File, error) {
	at.Key = at.prefix()
	var files []source.File
	for next := ""; ; {
		pageCtx, cancel := Patient(context.WithValue(ctx, listRequest{}, true))
		page, err := store.List(pageCtx, at, next)
		cancel()
		if err != nil {
			return files, err
		}
		for _, f := range page.Files {
			relative, under := strings.CutPrefix(f.Path, at.Key)
			if !under || isMarker(f) {
				continue
			}
			f.Path = relative
			if files = append(files, f); len(files) > maxFiles {
				return files, fault.Permanent(fault.LimitExceeded,
					"%s has more than %d files; name a narrower directory, or ask the operator to raise limits.modelFiles", at.Name, maxFiles)
			}
		}
		if page.Next == "" {
			return files, nil
		}
		if page.Next == next {
			return files, fault.Transient(fault.SourceUnavailable, "%s answers with the same page of its list again and again", at.Name)
		}
		next = page.Next
	}
}

// isMarker knows the objects that consoles and Hadoop make to stand for directories.
func isMarker(f source.File) bool {
	return strings.HasSuffix(f.Path, "/") || f.Size == 0 && strings.HasSuffix(f.Path, "_$folder$")
}

// withoutParents drops the empty objects that have others under them, which are markers too.
func withoutParents(files []source.File) []source.File {
	dirs := map[string]bool{}
	for _, f := range files {
		for dir := path.Dir(f.Path); fs.ValidPath(f.Path) && !dirs[dir]; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	return slices.DeleteFunc(files, func(f source.File) bool { return f.Size == 0 && f.Path != "." && dirs[f.Path] })
}

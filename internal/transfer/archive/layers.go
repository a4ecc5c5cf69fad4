package archive

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store/disk"
)

// Assemble applies a listing's layers in order, writing their content into dir,
// and lays its plain files over them. files are the listing's, as fetched. It
// returns the whole model, sorted by path; a plain file stays where it was.
func Assemble(ctx context.Context, listing source.Listing, files []File, dir string, limits config.Limits) ([]File, error) {
	if err := disk.MkdirAll(dir); err != nil {
		return nil, err
	}
	layers, plain, err := separate(listing, files)
	if err != nil {
		return nil, err
	}
	byRatio := int64(min(float64(listing.Bytes())*float64(limits.UnpackRatio), 1<<61))
	s := &stack{
		Layers: *cmp.Or(listing.Layers, &source.Layers{}),
		lower:  map[string]entry{},
		top: unpacker{dir: dir, budget: budget{
			maxFiles: limits.ModelFiles, maxBytes: max(byRatio, listing.Bytes(), min(limits.UnpackBytes, 1<<61)),
		}},
	}
	// What lies outside the root is not kept, but reading it costs time.
	s.unread = s.top.budget.maxBytes + 4096*min(int64(limits.ModelFiles), 1<<40) + 1<<20
	for i, layer := range layers {
		if err := s.push(func() error { return s.readLayer(ctx, layer.At) }); err != nil {
			return nil, fmt.Errorf("layer %d of %d: %w", i+1, len(layers), err)
		}
	}
	if err := s.push(func() error { return s.addPlain(plain) }); err != nil {
		return nil, err
	}
	return s.model()
}

func separate(listing source.Listing, files []File) (layers, plain []File, err error) {
	fetched := make(map[string]File, len(files))
	for _, f := range files {
		fetched[f.Path] = f
	}
	for _, listed := range listing.Sorted().Files {
		switch f, ok := fetched[listed.Path]; {
		case !ok:
			return nil, nil, fmt.Errorf("%s was not fetched", listed.Path)
		case listed.Layer:
			layers = append(layers, f)
		default:
			plain = append(plain, f)
		}
	}
	return layers, plain, nil
}

// stack is the part of an image's file system that holds the model. Its entries
// have their paths in the image, so that links resolve as they would there.
type stack struct {
	source.Layers
	lower map[string]entry
	// top holds the layer being read. Its budget spans all layers.
	top unpacker
	// removed and emptied are the top layer's whiteouts and opaque directories.
	removed, emptied map[string]bool
	// unread is how many more bytes the layers may decompress to.
	unread int64
}

// push fills a new layer and merges it. Whiteouts hide only what lies below
// their layer, wherever in it they come.
func (s *stack) push(fill func() error) error {
	s.top.entries, s.removed, s.emptied = map[string]entry{}, map[string]bool{}, map[string]bool{}
	if err := fill(); err != nil {
		return err
	}
	maps.DeleteFunc(s.lower, func(name string, _ entry) bool { return s.hidden(name) })
	maps.Copy(s.lower, s.top.entries)
	return nil
}

func (s *stack) hidden(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if s.removed[name] || s.emptied[path.Dir(name)] || !s.top.entries[name].isDir() {
			return true
		}
	}
	return false
}

func (s *stack) addPlain(files []File) error {
	for _, f := range files {
		if err := s.top.add(path.Join(s.Root, f.Path), entry{file: &f}); err != nil {
			return err
		}
	}
	return nil
}

// inModel returns the path in the model of a clean path in the image.
func (s *stack) inModel(name string) (string, bool) {
	if s.Root == "" {
		return name, true
	}
	return strings.CutPrefix(name, s.Root+"/")
}

func (s *stack) wanted(name string) bool {
	inside, ok := s.inModel(name)
	return ok && source.Keeps(s.Include, s.Exclude, inside)
}

// model filters last, since a link that is wanted may lead to a file that is not.
func (s *stack) model() ([]File, error) {
	links := walk{entries: s.lower}
	for name, e := range s.lower {
		if e.link == "" || s.wanted(name) {
			continue
		}
		if _, err := links.follow(name); err != nil {
			delete(s.lower, name)
		}
	}
	s.top.entries = s.lower
	files, err := s.top.flatten()
	if err != nil {
		return nil, fmt.Errorf("the model in the layers: %w", err)
	}
	all := len(files)
	files = slices.DeleteFunc(files, func(f File) bool { return !s.wanted(f.Path) })
	for i := range files {
		files[i].Path, _ = s.inModel(files[i].Path)
	}
	switch {
	case all == 0:
		return nil, fault.Permanent(fault.SourceNotFound, "its layers hold no files under /%s; put the model there, in a directory and not behind a link", s.Root)
	case len(files) == 0:
		return nil, fault.Permanent(fault.SourceNotFound,
			"include %q and exclude %q match none of the %d files under /%s in its layers; correct the patterns", s.Include, s.Exclude, all, s.Root)
	}
	return files, nil
}

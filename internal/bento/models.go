package bento

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/yatai"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// The directories of a Bento in which BentoML looks for models.
const (
	storeDir = "models"
	hubDir   = "hf-models"
)

// maxModels bounds the work that is done before limits.models is applied.
const maxModels = 2048

// part is one model of a Bento.
type part struct {
	// Model has no URI yet if its files are in the Bento, and no name.
	spec.Model
	// dir is its directory in the Bento.
	dir string
	// title is what it is called in every version of the Bento, and alias what the code calls it.
	title, alias string
	// version and created are a store model's.
	version, created string
}

// split fills in the models, their trees and the code.
func (b *Bento) split(ctx context.Context, tree snapshot.Tree, listed []model) error {
	held, err := heldDirs(tree)
	if err != nil {
		return err
	}
	if max(len(listed), len(held)) > maxModels {
		return fault.Permanent(fault.LimitExceeded, "the Bento has more than %d models; make it with fewer", maxModels)
	}
	parts, err := partsOf(listed, held)
	if err != nil {
		return err
	}
	b.Code = tree.Select(func(f source.File) bool {
		// The rest of a Hub cache is its locks.
		return modelDir(f) == "" && !strings.HasPrefix(f.Path, hubDir+"/.locks/")
	})
	for i, name := range names(parts) {
		p := parts[i]
		p.Name, p.MountPath = name, path.Join(Home, p.dir)
		if p.URI == "" {
			inside, err := p.files(tree)
			if err != nil {
				return err
			}
			p.URI, b.Inside = inside.URI(), append(b.Inside, inside)
		}
		b.Pins.Models = append(b.Pins.Models, p.Model)
	}
	return b.supplyLatest(ctx, parts)
}

// modelDir is the directory of the model to which a file belongs, or "".
func modelDir(f source.File) string {
	names := strings.SplitN(f.Path, "/", 4)
	if f.Link != "" { // It may stand for a directory.
		names = append(names, "")
	}
	switch {
	case names[0] == hubDir && len(names) > 2 && strings.HasPrefix(names[1], "models--"):
		return path.Join(names[:2]...)
	case names[0] == storeDir && len(names) > 3 && tagPart.MatchString(names[1]) && tagPart.MatchString(names[2]) && names[2] != latest:
		return path.Join(names[:3]...)
	}
	return ""
}

// heldDirs lists the directories of the models whose files are in the tree.
func heldDirs(tree snapshot.Tree) ([]string, error) {
	var dirs []string
	for _, f := range tree.Listing.Files {
		if dir := modelDir(f); dir != "" {
			dirs = append(dirs, dir)
		} else if f.Link != "" && (f.Path == storeDir || f.Path == hubDir || path.Dir(f.Path) == storeDir) {
			return nil, invalid("%s in the Bento is a link, under which no model can be mounted; put the directory itself there", f.Path)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs), nil
}

// partsOf unites the models that bento.yaml lists, in its order, with those that the Bento holds.
func partsOf(listed []model, held []string) ([]part, error) {
	var parts []part
	var fromHub []hubModel
	add := func(p part) {
		if !slices.ContainsFunc(parts, func(other part) bool { return other.dir == p.dir }) {
			parts = append(parts, p)
		}
	}
	for _, m := range listed {
		switch strings.ToLower(m.Registry) {
		case "huggingface":
			h, err := m.hub()
			if err != nil {
				return nil, err
			}
			fromHub = append(fromHub, h)
		case "", "bentoml":
			t, ok := parseTag(m.Tag)
			if !ok || t.version == latest {
				return nil, malformed("the model %.140q is not NAME:VERSION", m.Tag)
			}
			p := part{dir: path.Join(storeDir, t.name, t.version), title: t.name, alias: m.Alias, version: t.version, created: m.CreationTime}
			if !slices.Contains(held, p.dir) {
				p.URI, p.Unpack = yatai.ModelURI(t.String()), true
			}
			add(p)
		default:
			return nil, invalid("%s: the model %.140q is in the registry %.40q; Slipway reads bentoml and huggingface", manifestFile, m.Tag, m.Registry)
		}
	}
	for _, p := range hubParts(fromHub, held) {
		add(p)
	}
	for _, dir := range held {
		if names := strings.Split(dir, "/"); names[0] == storeDir {
			add(part{dir: dir, title: names[1], version: names[2]})
		} else {
			add(part{dir: dir, title: strings.ReplaceAll(strings.TrimPrefix(names[1], "models--"), "--", "/")})
		}
	}
	return parts, nil
}

// files are those of a model that the Bento holds.
func (p part) files(tree snapshot.Tree) (snapshot.Tree, error) {
	files, err := tree.Plain(p.dir)
	if err == nil && p.version == "" {
		// With its links resolved, a Hub cache has each of these in snapshots too.
		files = files.Select(func(f source.File) bool { return !strings.HasPrefix(f.Path, "blobs/") })
	}
	if err == nil && len(files.Listing.Files) == 0 {
		err = invalid("%s in the Bento has no snapshot; download the model again, or remove the directory", p.dir)
	}
	return files, err
}

// supplyLatest writes the files that BentoML would otherwise try to, where it may not.
func (b *Bento) supplyLatest(ctx context.Context, parts []part) error {
	versions := map[string][]part{}
	for _, p := range parts {
		if p.version != "" {
			versions[p.title] = append(versions[p.title], p)
		}
	}
	for name, all := range versions {
		file := path.Join(storeDir, name, latest)
		given, err := readOptional(ctx, b.Code, file)
		if err != nil {
			return err
		}
		version := strings.TrimSpace(given)
		if !slices.ContainsFunc(all, func(p part) bool { return p.version == version }) {
			version = slices.MaxFunc(all, func(a, b part) int { return cmp.Compare(a.created, b.created) }).version
		}
		b.Code = b.Code.With(file, []byte(version))
	}
	return b.Code.Listing.Validate()
}

// Package upload turns local files into a listing and blobs, and sends the
// blobs that a registry lacks.
package upload

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

// ScanScratch is [Rules.Scan] for a directory under scratch, which closing the bundle then removes.
func (r Rules) ScanScratch(scratch *Scratch, dir, name string, l config.Limits) (*Bundle, error) {
	r.Confined = true
	bundle, err := r.Scan(dir, name, l)
	if err == nil {
		bundle.scratch = scratch
	}
	return bundle, err
}

// Scan lists and hashes a build context, which messages call name, without what its
// ignore rules name. Links stay links; sockets, pipes and devices are skipped. A limit of zero is no limit.
func (r Rules) Scan(dir, name string, l config.Limits) (*Bundle, error) {
	root, info, err := locate(dir)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, fault.Permanent(fault.InvalidSource, "the build context %s is not a directory", name)
	}
	filter, err := r.filter(root)
	if err != nil {
		return nil, err
	}
	found := collector{name: name, limits: l, advice: "name what is not needed in .dockerignore"}
	if r.Whole {
		found.advice = "leave the models out of the Bento, and name them in models"
	}
	err = filepath.WalkDir(root, func(hostPath string, entry fs.DirEntry, err error) error {
		if err != nil {
			return unreadable(err)
		}
		if hostPath == root {
			return nil
		}
		rel, err := filepath.Rel(root, hostPath)
		if err != nil {
			return err
		}
		rel = filepath.ToSlash(rel)
		if skip, err := filter.skips(rel, entry.IsDir()); err != nil {
			return err
		} else if skip && entry.IsDir() {
			return filepath.SkipDir
		} else if skip {
			return nil
		}
		if err := r.Unusable[rel]; err != nil {
			return err
		}
		return found.addContextEntry(hostPath, rel, entry)
	})
	if err != nil {
		return nil, err
	}
	if len(found.files) == 0 {
		return nil, fault.Permanent(fault.SourceNotFound, "the build context %s has no files, or all of them are ignored: check the path and .dockerignore", name)
	}
	return newBundle(root, found.files, r)
}

func (c *collector) addContextEntry(hostPath, rel string, entry fs.DirEntry) error {
	switch {
	case entry.Type()&fs.ModeSymlink != 0:
		target, err := os.Readlink(hostPath)
		if err != nil {
			return unreadable(err)
		}
		return c.add(source.File{Path: rel, Link: target})
	case entry.Type().IsRegular():
		info, err := entry.Info()
		if err != nil {
			return unreadable(err)
		}
		return c.add(source.File{Path: rel, Size: info.Size(), Executable: info.Mode()&0o100 != 0})
	}
	return nil
}

// ScanModel lists and hashes a model: a file, or a directory. It follows links,
// and refuses what is not a plain file unless the filters leave it out. A limit
// of zero is no limit.
func ScanModel(modelPath string, include, exclude []string, l config.Limits) (*Bundle, error) {
	root, info, err := locate(modelPath)
	if err != nil {
		return nil, err
	}
	found := collector{name: modelPath, limits: l, advice: "narrow it with include or exclude"}
	walk := modelWalk{problems: map[string]error{}}
	if len(include)+len(exclude) == 0 {
		walk.maxFiles = l.ModelFiles
	}
	if info.IsDir() {
		walk.visit(root, "", nil)
	} else {
		// Under the name that was given, even if that is a link's.
		root = filepath.Dir(modelPath)
		if root, _, err = locate(root); err != nil {
			return nil, err
		}
		walk.visit(modelPath, filepath.Base(modelPath), nil)
	}
	if err := walk.problems[""]; err != nil {
		return nil, err
	}
	if len(walk.files) == 0 {
		return nil, fault.Permanent(fault.SourceNotFound, "the model directory %s has no files: check the path", modelPath)
	}
	listing, err := source.Listing{Files: walk.files}.Filter(include, exclude)
	if err != nil {
		return nil, err
	}
	for _, file := range listing.Files {
		if err := walk.problems[file.Path]; err != nil {
			return nil, err
		}
		if err := found.add(file); err != nil {
			return nil, err
		}
	}
	return newBundle(root, found.files, Rules{})
}

// modelWalk lists what it cannot read too, since that matters only if the filters keep it.
type modelWalk struct {
	// maxFiles ends the walk early, once the limit is surely passed.
	maxFiles int
	files    []source.File
	problems map[string]error
}

func (w *modelWalk) visit(hostPath, rel string, ancestors []fs.FileInfo) {
	if w.maxFiles > 0 && len(w.files) > w.maxFiles {
		return
	}
	info, err := os.Stat(hostPath)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		w.refuse(rel, fault.Permanent(fault.SourceNotFound, "%s is a link to nothing: mend it, or exclude it", hostPath))
	case err != nil:
		w.refuse(rel, unreadable(err))
	case info.Mode().IsRegular():
		w.files = append(w.files, source.File{Path: rel, Size: info.Size()})
	case !info.IsDir():
		w.refuse(rel, fault.Permanent(fault.InvalidSource, "%s is a socket, pipe or device, and a model has only plain files: exclude it", hostPath))
	case slices.ContainsFunc(ancestors, func(a fs.FileInfo) bool { return os.SameFile(a, info) }):
		w.refuse(rel, fault.Permanent(fault.InvalidSource, "%s is a link to a directory that contains it: remove it, or exclude it", hostPath))
	default:
		entries, err := os.ReadDir(hostPath)
		if err != nil {
			w.refuse(rel, unreadable(err))
			return
		}
		for _, entry := range entries {
			w.visit(filepath.Join(hostPath, entry.Name()), path.Join(rel, entry.Name()), append(ancestors, info))
		}
	}
}

func (w *modelWalk) refuse(rel string, err error) {
	w.files = append(w.files, source.File{Path: rel})
	w.problems[rel] = err
}

// collector gathers files, and stops at the first one past a limit.
type collector struct {
	name, advice string
	limits       config.Limits
	files        []source.File
	bytes        int64
}

func (c *collector) add(file source.File) error {
	c.files = append(c.files, file)
	c.bytes += file.Size
	switch l := c.limits; {
	case !utf8.ValidString(file.Path) || !utf8.ValidString(file.Link):
		return fault.Permanent(fault.InvalidSource, "the name or link %q in %s is not UTF-8: rename it", file.Path, c.name)
	case l.ModelFiles > 0 && len(c.files) > l.ModelFiles:
		return fault.Permanent(fault.LimitExceeded, "%s has more than %d files (limits.modelFiles): %s", c.name, l.ModelFiles, c.advice)
	case l.UploadBytes > 0 && c.bytes > l.UploadBytes:
		return fault.Permanent(fault.LimitExceeded, "%s is larger than %s (limits.uploadBytes): %s", c.name, humanize.IBytes(uint64(l.UploadBytes)), c.advice)
	}
	return nil
}

// locate returns the absolute path, free of links.
func locate(hostPath string) (string, fs.FileInfo, error) {
	if hostPath == "" {
		return "", nil, fault.Permanent(fault.SourceNotFound, "the path is empty: name a file or a directory")
	}
	info, err := os.Stat(hostPath)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, fault.Permanent(fault.SourceNotFound, "%s does not exist: check the path", hostPath)
	}
	if err == nil {
		hostPath, err = filepath.Abs(hostPath)
	}
	if err == nil {
		hostPath, err = filepath.EvalSymlinks(hostPath)
	}
	if err != nil {
		return "", nil, unreadable(err)
	}
	return hostPath, info, nil
}

func unreadable(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fault.Permanent(fault.SourceDenied, "%w: make it readable, or leave it out", err)
	}
	return fault.Permanent(fault.InvalidSource, "%w", err)
}

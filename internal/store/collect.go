package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/store/disk"
)

// partialLifetime leaves time to replay a failed transfer.
const partialLifetime = 24 * time.Hour

// Collect removes the trees that are neither held nor named by keep, the files
// and index entries that no remaining tree or hold needs, and partial files
// that were abandoned a day ago. A dry run only reports them.
//
// It calls keep after it has read the holds, so a tree that is recorded before
// its hold is released is safe. Holders wait meanwhile, so keep must not wait for one.
func (s *Store) Collect(ctx context.Context, keep func() (trees []string, err error), dryRun bool) (api.Collected, error) {
	c := &collection{Store: s, report: api.Collected{DryRun: dryRun, Trees: []string{}}}
	// Deferred first so that it runs last: the slow deletion holds nobody up.
	defer c.emptyTrash()
	lock, err := s.lockOutHolders(ctx)
	if err != nil {
		return api.Collected{}, err
	}
	defer lock.Close()
	if c.needed, err = s.held(); err != nil {
		return api.Collected{}, err
	}
	digests, err := keep()
	if err != nil {
		return api.Collected{}, err
	}
	for _, digest := range digests {
		sum, ok := treeSum(digest)
		if !ok {
			return api.Collected{}, fault.Permanent(fault.InvalidRequest, "cannot keep %q: a model's digest is sha256: and 64 hex digits", digest)
		}
		c.needed[sum] = true
	}
	// In this order, whatever a crash leaves has all that it refers to.
	for _, step := range []func(context.Context) error{c.trees, c.manifests, c.index, c.files, c.partials} {
		if err := step(ctx); err != nil {
			return api.Collected{}, fmt.Errorf("collecting in the store %s: %w", s.dir, err)
		}
	}
	return c.report, nil
}

// lockOutHolders waits for another collection. A holder has the lock only for an instant.
func (s *Store) lockOutHolders(ctx context.Context) (*os.File, error) {
	lock, err := os.OpenFile(s.path(collectLock), os.O_RDWR|os.O_CREATE, 0o644)
	for err == nil {
		var ok bool
		if ok, err = disk.TryLock(lock); ok {
			return lock, nil
		}
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
	lock.Close()
	return nil, err
}

// collection is one run of Collect. A dry run differs only in discard.
type collection struct {
	*Store
	// needed has the sums of trees and of files.
	needed    map[string]bool
	report    api.Collected
	trash     *Claim
	discarded int
}

// discard moves path away whole, to where the next Open finishes the job if this process dies.
func (c *collection) discard(path string) (err error) {
	if c.report.DryRun {
		return nil
	}
	if c.trash == nil {
		if c.trash, err = c.Scratch(); err == nil {
			err = disk.MkdirAll(c.trash.Path)
		}
	}
	if err == nil {
		c.discarded++
		err = os.Rename(path, filepath.Join(c.trash.Path, strconv.Itoa(c.discarded)))
	}
	if err != nil {
		// A full disk has no room for the trash. Half a tree is never taken for a whole one.
		return os.RemoveAll(path)
	}
	return nil
}

func (c *collection) emptyTrash() {
	if c.trash != nil {
		c.trash.Release()
	}
}

func (c *collection) trees(ctx context.Context) error {
	return each(ctx, c.path("trees"), func(sum, path string) error {
		if c.needed[sum] {
			c.report.KeptTrees++
			return nil
		}
		c.report.Trees = append(c.report.Trees, "sha256:"+sum)
		return c.discard(path)
	})
}

func (c *collection) manifests(ctx context.Context) error {
	return each(ctx, c.path("manifests"), func(sum, path string) error {
		if !c.needed[sum] {
			return c.discard(path)
		}
		model, _ := c.manifest(sum)
		for _, f := range model.Files {
			sum, _ := f.SHA256()
			c.needed[sum] = true
		}
		return nil
	})
}

func (c *collection) index(ctx context.Context) error {
	return eachSharded(ctx, c.path("index"), func(_, path string) error {
		if sum, err := os.ReadFile(path); err != nil || c.needed[string(sum)] {
			return nil
		}
		return c.discard(path)
	})
}

func (c *collection) files(ctx context.Context) error {
	return eachSharded(ctx, c.path("files"), func(sum, path string) error {
		info, err := os.Lstat(path)
		switch {
		case err != nil:
			return err
		case c.needed[sum]:
			c.report.KeptBytes += info.Size()
			return nil
		}
		c.report.Files++
		c.report.Bytes += info.Size()
		return c.discard(path)
	})
}

func (c *collection) partials(context.Context) error {
	names, err := list(c.path("tmp"))
	for _, name := range names {
		if !strings.HasPrefix(name, scratchPrefix) {
			err = errors.Join(err, c.partial(name))
		}
	}
	return err
}

func (c *collection) partial(name string) error {
	path := c.path("tmp", name)
	if info, err := os.Lstat(path); err != nil || time.Since(info.ModTime()) < partialLifetime {
		return nil
	}
	if key, _, ok := strings.Cut(name, partialSuffix); ok {
		claim, err := tryClaim(c.Partial(Key(key)))
		if claim == nil {
			return err
		}
		defer claim.Release()
	}
	if strings.HasSuffix(name, lockSuffix) {
		return nil // Release removes it.
	}
	if strings.HasSuffix(name, partialSuffix) {
		c.report.Files++
		c.report.Bytes += disk.Used(path)
	}
	return c.discard(path)
}

// each visits the entries of dir that are named by a sum, and so leaves alone what the store did not make.
func each(ctx context.Context, dir string, visit func(sum, path string) error) error {
	names, err := list(dir)
	for _, name := range names {
		if err == nil && validSum(name) {
			err = errors.Join(visit(name, filepath.Join(dir, name)), context.Cause(ctx))
		}
	}
	return err
}

func eachSharded(ctx context.Context, dir string, visit func(sum, path string) error) error {
	shards, err := list(dir)
	for _, shard := range shards {
		if err == nil && len(shard) == 2 {
			err = each(ctx, filepath.Join(dir, shard), visit)
		}
	}
	return err
}

// list returns the sorted names in dir, which need not exist.
func list(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

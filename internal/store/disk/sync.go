package disk

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sync/errgroup"
)

const (
	// parallelSyncs lets a file system commit many files together.
	parallelSyncs = 32
	// manyPaths is where one sync of the whole file system is worth waiting for others' writes too.
	manyPaths = 128
)

// Sync makes files, and the entries of directories, durable. All are on one file system.
func Sync(paths ...string) error {
	if len(paths) >= manyPaths {
		if err := syncFileSystem(paths[0]); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	var g errgroup.Group
	g.SetLimit(parallelSyncs)
	for _, path := range paths {
		g.Go(func() error { return syncOne(path) })
	}
	return g.Wait()
}

func syncOne(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	// Some file systems cannot sync a directory.
	if err := f.Sync(); err != nil && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// Package venv prepares Python code to run on this host with no image.
package venv

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/python"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/store/disk"
)

const (
	venvName = "venv"
	// completeName marks an environment as whole. One cannot be published by rename, since it holds its own path.
	completeName = "complete"
	lockPoll     = 20 * time.Millisecond
)

// Request is code to prepare.
type Request struct {
	DataDir, Namespace string
	Context            snapshot.Tree
	// WorkDir is where an image would hold the context.
	WorkDir string
	Project python.Project
	Args    map[string]string
	// Secrets maps the ids of build secrets to their values. Only the ids decide whether to install again.
	Secrets map[string]string
	// ForcedBy names the request that forced the build, which gets an environment of its own.
	ForcedBy string
	Log      func(string)
}

// Ensure writes the context, and makes or reuses a virtual environment. Processes may share DataDir.
func Ensure(ctx context.Context, r Request) (_ revision.Host, err error) {
	if r.DataDir, err = filepath.Abs(r.DataDir); err != nil {
		return revision.Host{}, err
	}
	py, err := r.interpreter(ctx)
	if err != nil {
		return revision.Host{}, err
	}
	host := r.host(py)
	if err = r.ensureVenv(ctx, filepath.Join(r.DataDir, host.Venv), py); err == nil {
		err = r.ensureCode(ctx, filepath.Join(r.DataDir, host.Root), host.WorkDir)
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		err = fault.Permanent(fault.NoSpace, "%s is full: free some space there, then replay", r.DataDir)
	}
	return host, err
}

// Cached reports whether [Ensure] has nothing to do.
func Cached(r Request) bool {
	py, _ := hostEnvironment().findInterpreter(context.Background(), r.Project.Version)
	return py.Path != "" && Present(r.DataDir, r.host(py))
}

// Present reports whether what [Ensure] returned is still there, with its interpreter.
func Present(dataDir string, h revision.Host) bool {
	return exists(filepath.Join(dataDir, h.Root, h.WorkDir)) && complete(filepath.Join(dataDir, h.Venv))
}

func (r Request) host(py interpreter) revision.Host {
	workDir := path.Join("/", r.WorkDir)
	return revision.Host{
		Root:    filepath.Join("code", r.Namespace, key(r.Context.Listing.ContentDigest(), workDir)),
		WorkDir: workDir,
		Venv:    filepath.Join("venvs", r.Namespace, r.dirName(py), venvName),
	}
}

// inputs is the key of all that decides what is installed.
func (r Request) inputs(py interpreter) string {
	var args map[string]string
	var secretIDs []string
	if r.Project.Requirements != "" {
		if secretIDs = slices.Sorted(maps.Keys(r.Secrets)); len(r.Args) > 0 {
			args = r.Args
		}
	}
	// An environment that was moved along with dataDir does not work.
	dataDir, _ := filepath.Abs(r.DataDir)
	return key(dataDir, py.Path, py.Version, r.Project.Files.Listing.ContentDigest(), r.Project.Requirements, args, secretIDs)
}

// dirName names the environment. A forced one lies beside those of the same inputs, which
// earlier revisions still run in, and is from then on the one that unforced requests get.
func (r Request) dirName(py interpreter) string {
	forcedBy := r.ForcedBy
	if forcedBy == "" {
		last, _ := os.ReadFile(r.lastForced(py)) // There seldom is one.
		forcedBy = string(last)
	}
	return key(r.inputs(py), forcedBy)
}

// lastForced is the file that names the last request to have forced an install of these inputs.
func (r Request) lastForced(py interpreter) string {
	return filepath.Join(r.DataDir, "venvs", r.Namespace, r.inputs(py)+".forced")
}

// key is short, because it is in the #! line of every console script.
func key(parts ...any) string {
	data, _ := json.Marshal(parts) // Strings and maps of them always encode.
	return fmt.Sprintf("%.12x", sha256.Sum256(data))
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

func complete(venv string) bool {
	return exists(filepath.Join(venv, completeName)) && exists(pythonIn(venv))
}

func (r Request) ensureVenv(ctx context.Context, venv string, py interpreter) error {
	if complete(venv) {
		r.logf("reusing the virtual environment, with Python %s", py.Version)
		return nil
	}
	dir, mark := filepath.Dir(venv), filepath.Join(venv, completeName)
	return r.alone(ctx, dir, func(lock *os.File) error {
		if complete(venv) {
			return nil
		}
		_ = os.Remove(mark) // first, and there is seldom one
		return fillAnew(dir, func() error {
			if err := r.install(ctx, dir, lock, py); err != nil {
				return err
			}
			if err := syncTree(dir); err != nil {
				return err
			}
			// Before the mark, since a builder that finds that does nothing more.
			if r.ForcedBy != "" {
				if err := renameio.WriteFile(r.lastForced(py), []byte(r.ForcedBy), 0o644, renameio.WithTempDir(dir)); err != nil {
					return err
				}
			}
			return errors.Join(os.WriteFile(mark, nil, 0o644), disk.Sync(venv, filepath.Dir(dir)))
		})
	})
}

func (r Request) ensureCode(ctx context.Context, root, workDir string) error {
	if exists(filepath.Join(root, workDir)) {
		return nil
	}
	return r.alone(ctx, root, func(*os.File) error {
		if exists(filepath.Join(root, workDir)) {
			return nil
		}
		partial := root + ".partial"
		return fillAnew(partial, func() error {
			if err := os.MkdirAll(filepath.Join(partial, workDir), 0o755); err != nil {
				return err
			}
			if err := r.Context.Write(ctx, filepath.Join(partial, workDir)); err != nil {
				return err
			}
			if err := errors.Join(syncTree(partial), os.RemoveAll(root)); err != nil {
				return err
			}
			return errors.Join(os.Rename(partial, root), disk.Sync(filepath.Dir(root)))
		})
	})
}

// fillAnew clears what a crash left in dir, and what fill leaves if it fails.
func fillAnew(dir string, fill func() error) error {
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	err := fill()
	if err != nil {
		_ = os.RemoveAll(dir) // The next attempt reports it.
	}
	return err
}

// alone runs work under a directory's lock, which ends with the processes that hold it.
func (r Request) alone(ctx context.Context, dir string, work func(lock *os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	lock, err := os.OpenFile(dir+".lock", os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return err
	}
	defer lock.Close()
	for told := false; ; told = true {
		locked, err := disk.TryLock(lock)
		if err != nil {
			return err
		}
		if locked {
			// A daemon that the installer left, such as a compiler's cache, must not keep it.
			defer syscall.Flock(int(lock.Fd()), syscall.LOCK_UN) //nolint:errcheck // closing frees it too
			return work(lock)
		}
		if !told {
			r.logf("waiting for another build of the same files")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

func syncTree(dir string) error {
	var names []string
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			names = append(names, name)
		}
		return err
	})
	return errors.Join(err, disk.Sync(names...))
}

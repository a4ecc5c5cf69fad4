package transfer

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/internal/store/disk"
)

// Fetch leaves in dir the model's files and nothing else. It replaces files
// that have the model's paths, and refuses a dir that holds any others. With a
// store, which may be nil, it fetches only what that lacks and copies from it.
func (e Engine) Fetch(ctx context.Context, req Request, dir string, st *store.Store) (Result, error) {
	j, err := e.start(req)
	if err != nil {
		return Result{}, err
	}
	dest, err := openDestination(dir)
	if err != nil {
		return Result{}, j.classifyFull(dir, err)
	}
	f := &fetcher{job: j, dest: dest}
	if st != nil {
		f.stocker = &stocker{job: j, st: st}
	}
	result, err := f.fetch(ctx)
	if err != nil && st != nil {
		f.stocker.distrust(err)
	}
	err = j.classifyFull(dir, err)
	dest.close(err)
	if err != nil {
		return Result{}, err
	}
	return result, nil
}

// fetcher is a job that fills a directory.
type fetcher struct {
	*job
	dest *destination
	// stocker is nil without a store.
	stocker *stocker
}

func (f *fetcher) fetch(ctx context.Context) (Result, error) {
	if !f.req.packed() {
		if err := f.dest.admits(f.req.Listing); err != nil {
			return Result{}, err
		}
	}
	if err := f.dest.prepare(f.resumable()); err != nil {
		return Result{}, err
	}
	stage := f.fromOrigin
	if f.stocker != nil {
		release, err := f.stocker.st.Hold(ctx)
		if err != nil {
			return Result{}, err
		}
		defer release()
		stage = f.fromStore
	}
	files, err := stage(ctx)
	if err != nil {
		return Result{}, err
	}
	model := listingOf(files)
	result, err := f.conclude(model)
	if err != nil {
		return Result{}, err
	}
	if err := f.dest.admits(model); err != nil {
		return Result{}, err
	}
	return result, f.dest.publish(files)
}

// partialOf has the path in its name, since files of equal content share a key.
func (f *fetcher) partialOf(file source.File) string {
	return f.dest.staged(string(store.NewKey(string(f.req.key(file)), file.Path)) + ".part")
}

func (f *fetcher) resumable() map[string]bool {
	paths := map[string]bool{}
	for _, file := range f.req.Listing.Files {
		if f.stocker == nil && f.req.identified(file) {
			path := f.partialOf(file)
			paths[path], paths[path+store.JournalSuffix] = true, true
		}
	}
	return paths
}

func (f *fetcher) fromOrigin(ctx context.Context) ([]local, error) {
	present, missing := map[string]local{}, int64(0)
	for _, file := range f.req.Listing.Files {
		if found, ok := f.present(ctx, file, f.req.checksums(file)); ok {
			present[file.Path] = found
		} else {
			missing += max(file.Size-disk.Used(f.partialOf(file)), 0)
		}
	}
	if err := f.needSpace(f.dest.dir, missing); err != nil {
		return nil, err
	}
	files, err := f.gather(ctx, func(ctx context.Context, file source.File) (local, error) {
		gauge := f.report.gauge()
		if found, ok := present[file.Path]; ok {
			gauge(file.Size)
			return found, nil
		}
		path := f.partialOf(file)
		sum, err := f.download(ctx, file, path, gauge)
		return newLocal(file, sum, path), err
	})
	if err != nil || !f.req.packed() {
		return files, err
	}
	return f.extract(ctx, files, f.dest.staged("unpacked"))
}

// present finds a file that an earlier run put in place, if checksums can prove it.
func (f *fetcher) present(ctx context.Context, file source.File, checksums []string) (local, bool) {
	path := filepath.Join(f.dest.dir, file.Path)
	if f.req.packed() || len(checksums) == 0 {
		return local{}, false
	}
	if info, err := os.Lstat(path); err != nil || info.Size() != file.Size {
		return local{}, false
	}
	in, err := os.Open(path)
	if err != nil {
		return local{}, false
	}
	defer in.Close()
	sums := newSums(checksums, file.Size)
	_, err = io.Copy(sums, watched{ctx: ctx, r: in})
	_, want := sums.mismatch()
	return newLocal(file, sums.sha256(), path), err == nil && want == ""
}

// fromStore copies, since through a hard link an edit in the directory would damage the store.
func (f *fetcher) fromStore(ctx context.Context) ([]local, error) {
	files, err := f.stocker.stock(ctx)
	if err == nil && f.req.packed() {
		files, err = f.extract(ctx, files, f.dest.staged("unpacked"))
	}
	if err != nil {
		return nil, err
	}
	var absent []int
	var missing int64
	for i, file := range files {
		if strings.HasPrefix(file.At, f.dest.staged("unpacked")) {
			continue
		}
		if found, ok := f.present(ctx, file.File, []string{file.Checksum}); ok {
			files[i] = found
		} else {
			absent, missing = append(absent, i), missing+file.Size
		}
	}
	if err := f.needSpace(f.dest.dir, missing); err != nil {
		return nil, err
	}
	return files, forEach(ctx, len(absent), cap(f.cores), func(ctx context.Context, n int) error {
		file, to := &files[absent[n]], f.dest.staged(strconv.Itoa(n)+".part")
		err := copyStored(ctx, *file, to)
		file.At = to
		return err
	})
}

func copyStored(ctx context.Context, file local, to string) error {
	in, err := os.Open(file.At)
	if err != nil {
		return err
	}
	defer in.Close()
	sums := newSums([]string{file.Checksum}, file.Size)
	if _, err := disk.Write(to, io.TeeReader(watched{ctx: ctx, r: in}, sums)); err != nil {
		return err
	}
	if got, want := sums.mismatch(); want != "" {
		// A new time makes the trees that share it look changed too.
		if err := errors.Join(os.Chtimes(file.At, time.Time{}, time.Now()), os.Remove(file.At)); err != nil {
			return err
		}
		return fault.Transient(fault.ChecksumMismatch, "the store's copy of %s had %s instead of %s, and is now removed; try again", file.Path, got, want)
	}
	return nil
}

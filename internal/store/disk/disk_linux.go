package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Reserve sets aside room for a file that will be written out of order. It fails only if there is none.
func Reserve(f *os.File, size int64) error {
	err := unix.Fallocate(int(f.Fd()), 0, 0, size)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return &os.PathError{Op: "reserve", Path: f.Name(), Err: err}
	}
	return nil
}

// StartWriting sends a range to the disk without waiting, so that little is left for Sync.
func StartWriting(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE) // Sync reports any failure.
}

func syncFileSystem(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	var stat unix.Statfs_t
	if err := unix.Fstatfs(int(f.Fd()), &stat); err != nil {
		return errors.ErrUnsupported
	}
	// Elsewhere, as on FUSE, syncfs can succeed and do nothing.
	switch uint32(stat.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC:
		if err := unix.Syncfs(int(f.Fd())); err != nil {
			return os.NewSyscallError("syncfs", err)
		}
		// On ext4 without a journal, only this is sure to empty the disk's own cache afterwards.
		return f.Sync()
	}
	return errors.ErrUnsupported
}

// Uncache lets the kernel reuse the memory of as much of a file's first bytes as has reached the disk.
func Uncache(f *os.File, length int64) {
	_ = unix.Fadvise(int(f.Fd()), 0, length, unix.FADV_DONTNEED) // It is only a hint.
}

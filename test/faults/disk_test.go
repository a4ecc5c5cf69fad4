//go:build e2e && linux

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

const diskSize = 4 << 30

// disk is a directory, and in a site that may fill it a file system of its own.
type disk struct{ dir string }

func (s *site) newDisk(name string) disk {
	d := disk{filepath.Join(s.dir, name)}
	if err := os.Mkdir(d.dir, 0o755); err != nil {
		s.t.Fatal(err)
	}
	if s.mounts {
		if err := syscall.Mount("tmpfs", d.dir, "tmpfs", 0, fmt.Sprint("size=", diskSize)); err != nil {
			s.t.Fatalf("a disk that can be filled needs the right to mount, as root has: %v", err)
		}
		s.t.Cleanup(func() { _ = syscall.Unmount(d.dir, syscall.MNT_DETACH) })
	}
	return d
}

// fill shrinks the disk to what it holds. Of that, what is freed meanwhile can be used again.
func (d disk) fill() (free func()) {
	for {
		var stat syscall.Statfs_t
		err := syscall.Statfs(d.dir, &stat)
		if err == nil {
			// A size of 0 would mean no limit.
			err = d.resize(int64(max(stat.Blocks-stat.Bfree, 1)) * stat.Bsize)
		}
		// It is invalid if more was written in between.
		if err != syscall.EINVAL { //nolint:errorlint // a system call returns it bare
			must(0, err)
			return func() { must(0, d.resize(diskSize)) }
		}
	}
}

func (d disk) resize(size int64) error {
	return syscall.Mount("tmpfs", d.dir, "tmpfs", syscall.MS_REMOUNT, fmt.Sprint("size=", size))
}

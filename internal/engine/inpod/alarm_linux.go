package inpod

import (
	"fmt"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// alarm is an eventfd that cgroup v1 signals when memory runs out. It is negative if none could be set.
type alarm int

func setAlarm(cgroup string) alarm {
	watched, err := os.Open(path.Join(cgroup, "memory.oom_control"))
	if err != nil {
		return -1
	}
	defer watched.Close()
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return -1
	}
	// This fails in a container that is not privileged, which has no cgroups below its own either.
	if os.WriteFile(path.Join(cgroup, "cgroup.event_control"), fmt.Appendf(nil, "%d %d", fd, watched.Fd()), 0o200) != nil {
		alarm(fd).close()
		return -1
	}
	return alarm(fd)
}

func (a alarm) rang() bool {
	n, _ := unix.Read(int(a), make([]byte, 8))
	return n > 0
}

func (a alarm) close() { _ = unix.Close(int(a)) }

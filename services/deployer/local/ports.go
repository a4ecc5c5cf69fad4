package local

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/events"
)

// reservations records which service or component has which port, as symbolic links
// from the port to its name: a link is made whole, and by one process only.
type reservations struct {
	dir string
	config.Local
}

// notes is where a service has an empty file for each port that it may hold, so that nobody reads every link.
// A note is made before its link and removed after it, and only the link counts.
func (r reservations) notes(ref events.Ref) string {
	return filepath.Join(r.dir+"-of", ref.Namespace+"."+ref.Kind+"."+ref.Name)
}

// listen binds a component's port, or with "" the service's own, and reserves one first if it has none.
func (r reservations) listen(ref events.Ref, component string) (net.Listener, error) {
	ports, err := r.find(ref)
	if err != nil {
		return nil, err
	}
	port := ports[component]
	if port == "" {
		return r.reserve(ref, component)
	}
	listener, err := r.bind(port)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fault.Transient(fault.PortInUse,
			"another program holds port %s, which is this service's; stop it, or delete the service and apply it again for a new port", port)
	}
	return listener, err
}

// reserve starts at random, so that installations on one host rarely take each other's ports.
func (r reservations) reserve(ref events.Ref, component string) (net.Listener, error) {
	if err := os.MkdirAll(r.notes(ref), 0o755); err != nil {
		return nil, err
	}
	count := r.LastPort - r.FirstPort + 1
	start := rand.IntN(max(count, 1))
	for i := range count {
		port := strconv.Itoa(r.FirstPort + (start+i)%count)
		link := filepath.Join(r.dir, port)
		if _, err := os.Lstat(link); err == nil {
			continue
		}
		listener, err := r.bind(port)
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if err = os.WriteFile(filepath.Join(r.notes(ref), port), nil, 0o644); err == nil {
			err = os.Symlink(path.Join(ref.String(), component), link)
		}
		if err == nil {
			return listener, nil
		}
		listener.Close()
		if !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return nil, fault.Transient(fault.PortInUse,
		"no port from %d to %d is free; delete a service, or widen local.firstPort to local.lastPort", r.FirstPort, r.LastPort)
}

func (r reservations) bind(port string) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(r.Bind, port))
	if err != nil {
		return nil, fmt.Errorf("%w; see local.bind, local.firstPort and local.lastPort", err)
	}
	return listener, nil
}

// find returns a service's ports by component.
func (r reservations) find(ref events.Ref) (map[string]string, error) {
	entries, err := os.ReadDir(r.notes(ref))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	ports := map[string]string{}
	for _, entry := range entries {
		owner, _ := os.Readlink(filepath.Join(r.dir, entry.Name()))
		if component, ours := strings.CutPrefix(owner+"/", ref.String()+"/"); ours {
			ports[strings.TrimSuffix(component, "/")] = entry.Name()
		}
	}
	return ports, err
}

// free gives up a service's ports, but for those of the kept components.
func (r reservations) free(ref events.Ref, kept ...string) error {
	ports, err := r.find(ref)
	for component, port := range ports {
		if !slices.Contains(kept, component) {
			err = errors.Join(err, os.Remove(filepath.Join(r.dir, port)))
		}
	}
	if err == nil && len(kept) == 0 {
		err = os.RemoveAll(r.notes(ref))
	}
	return err
}

// replicaPorts hands out free ports. It remembers them, because the kernel may
// offer one again while a slow server has yet to bind it.
type replicaPorts struct{ taken sync.Map }

func (p *replicaPorts) take() (int, error) {
	for {
		port, err := freePort()
		if err != nil {
			return 0, fmt.Errorf("find a free port: %w", err)
		}
		if _, taken := p.taken.LoadOrStore(port, true); !taken {
			return port, nil
		}
	}
}

// freePort keeps forks out while it has its socket. With net.Listen, a child
// between fork and exec would hold a copy, which passes for a ready server.
func freePort() (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return 0, err
	}
	defer syscall.Close(fd)
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{}); err != nil {
		return 0, err
	}
	addr, err := syscall.Getsockname(fd)
	if err != nil {
		return 0, err
	}
	return addr.(*syscall.SockaddrInet4).Port, nil
}

func (p *replicaPorts) release(port int) { p.taken.Delete(port) }

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

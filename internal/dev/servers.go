package dev

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-ml/slipway/internal/embedded"
)

const (
	socketName = "etcd.sock"
	// maxSocketPath is under the limits of both Linux and macOS.
	maxSocketPath = 100
)

// servers are the embedded servers. Those that do not run are nil.
type servers struct {
	nats     *embedded.NATS
	etcd     *embedded.Etcd
	registry *embedded.Registry
	// socketDir is a temporary directory for etcd's socket, if it needed one.
	socketDir string
}

func startServers(ctx context.Context, dir string, id identity) (*servers, error) {
	s := &servers{}
	var starting errgroup.Group
	starting.Go(func() (err error) {
		s.nats, err = embedded.StartNATS(id.NATS, filepath.Join(dir, "nats"), id.Token)
		return err
	})
	starting.Go(func() error {
		socket, err := s.socket(dir)
		if err != nil {
			return fmt.Errorf("make a socket for etcd: %w", err)
		}
		s.etcd, err = embedded.StartEtcd(ctx, "unix://"+socket, filepath.Join(dir, "etcd"))
		return err
	})
	if id.OwnRegistry {
		starting.Go(func() (err error) {
			s.registry, err = embedded.StartRegistry(id.Registry, filepath.Join(dir, "registry"), registryUser, id.Token)
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// socket returns a path that only this user can reach: etcd has no password.
func (s *servers) socket(dir string) (string, error) {
	fits := func(path string) bool { return len(path) <= maxSocketPath && plainPath.MatchString(path) }
	if socket := filepath.Join(dir, socketName); fits(socket) {
		if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		return socket, nil
	}
	parent := os.TempDir()
	if !filepath.IsAbs(parent) || !fits(filepath.Join(parent, "slipway-4294967295", socketName)) {
		parent = "/tmp"
	}
	var err error
	s.socketDir, err = os.MkdirTemp(parent, "slipway-")
	return filepath.Join(s.socketDir, socketName), err
}

func (s *servers) close() {
	if s.registry != nil {
		s.registry.Close()
	}
	if s.nats != nil {
		s.nats.Close()
	}
	if s.etcd != nil {
		s.etcd.Close()
	}
	if s.socketDir != "" {
		os.RemoveAll(s.socketDir)
	}
}

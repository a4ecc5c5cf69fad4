package local

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/hostlog"
	"github.com/slipway-ml/slipway/internal/multimodel"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/split"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// service is one service that this deployer runs: its port, its log and its replicas.
type service struct {
	target *Target
	ref    events.Ref
	log    zerolog.Logger
	lock   *flock.Flock
	output *hostlog.Writer
	// runDir holds the private files of each running replica.
	runDir string

	url       string
	server    *http.Server
	forwarder *split.Forwarder

	// ctx ends when the service closes. Replicas then stop without draining.
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	// mu guards what follows, and the state of the groups and their replicas.
	mu    sync.Mutex
	order revision.Order
	// roster is nil unless the service is, or was, a host. guarded holds the protocols whose load routes its URL refuses.
	roster  *multimodel.Roster
	guarded []spec.LoadProtocol
	groups  map[groupKey]*group
	// live gets the requests, less the percentage that goes to the canary, if there is one.
	live, canary *group
	percent      int
	share        split.Share
	// leaving holds the replicas that are retired and have yet to exit. While exclusive, new ones wait for them.
	leaving   map[*replica]bool
	exclusive bool
	// news is closed and replaced at each change, for the requests that wait for a replica.
	news chan struct{}
}

// lockService admits one deployer at a time to a service's port and files. The kernel unlocks for one that dies.
func lockService(dir string) (lock *flock.Flock, locked bool, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, false, err
	}
	lock = flock.New(filepath.Join(dir, "lock"))
	locked, err = lock.TryLock()
	return lock, locked, err
}

func openService(t *Target, ref events.Ref) (*service, error) {
	dir := t.cfg.ServiceDir(ref)
	lock, locked, err := lockService(dir)
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fault.Transient(fault.PortInUse, "the deployer that ran this service before has yet to give up its port")
	}
	listener, err := t.reservations().listen(ref)
	if err != nil {
		lock.Close()
		return nil, err
	}
	s := &service{
		target: t, ref: ref, lock: lock,
		log:     t.log.With().Str("namespace", ref.Namespace).Str("name", ref.Name).Logger(),
		output:  hostlog.NewWriter(dir),
		runDir:  filepath.Join(dir, "run"),
		url:     "http://" + loopback(listener.Addr().(*net.TCPAddr).Port),
		groups:  map[groupKey]*group{},
		leaving: map[*replica]bool{},
		news:    make(chan struct{}),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.discard(s.runDir) // what a killed deployer left
	s.forwarder = split.NewForwarder(split.Options{KeepAlive: keepAlive, Edge: true, ErrorLog: s.httpLog()})
	s.server = split.NewServer(s.serve, s.httpLog())
	s.tasks.Go(func() { _ = s.server.Serve(listener) }) // It returns only when closed.
	return s, nil
}

// close gives half of the grace period to open requests, and half to the replicas.
func (s *service) close() {
	ctx, cancel := context.WithTimeout(context.Background(), s.grace())
	defer cancel()
	if s.server.Shutdown(ctx) != nil {
		s.server.Close()
	}
	s.cancel()
	s.tasks.Wait()
	s.forwarder.Close()
	s.output.Close()
	s.lock.Close()
}

func (s *service) grace() time.Duration { return s.target.cfg.ShutdownGrace / 2 }

// update changes the state under the lock and, if change reports a difference, announces it.
func (s *service) update(change func() (differs bool)) {
	s.mu.Lock()
	differs := change()
	if differs {
		s.wakeRequests()
	}
	s.mu.Unlock()
	if differs {
		s.target.changed(s.ref)
	}
}

func (s *service) wakeRequests() {
	close(s.news)
	s.news = make(chan struct{})
}

// scratch makes a directory for one run of a replica.
func (s *service) scratch(revision int) (string, error) {
	if err := os.MkdirAll(s.runDir, 0o755); err != nil {
		return "", err
	}
	return os.MkdirTemp(s.runDir, fmt.Sprintf("revision-%d-", revision))
}

func (s *service) discard(dir string) {
	if err := removeTree(dir); err != nil {
		s.log.Warn().Err(err).Msg("cannot remove a stopped replica's files")
	}
}

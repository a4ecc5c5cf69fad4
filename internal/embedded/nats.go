package embedded

import (
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// NATS is a NATS server with JetStream.
type NATS struct{ server *server.Server }

// StartNATS keeps its streams in dir and syncs every write. Clients need the token.
func StartNATS(listen, dir, token string) (*NATS, error) {
	addr, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	if addr.Port == 0 {
		addr.Port = server.RANDOM_PORT
	}
	s, err := server.NewServer(&server.Options{
		Host: addr.IP.String(), Port: addr.Port, Authorization: token, NoSigs: true,
		JetStream: true, StoreDir: dir, SyncAlways: true,
	})
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	var log fatalLog
	s.SetLogger(&log, false, false)
	s.Start()
	if log.err.Load() == nil && s.ReadyForConnections(time.Minute) {
		return &NATS{server: s}, nil
	}
	s.Shutdown()
	if cause := log.err.Load(); cause != nil {
		return nil, fmt.Errorf("start NATS: %s", *cause)
	}
	return nil, errors.New("start NATS: not ready after a minute")
}

// Addr is HOST:PORT.
func (n *NATS) Addr() string { return n.server.Addr().String() }

// Close stops the server.
func (n *NATS) Close() {
	n.server.Shutdown()
	n.server.WaitForShutdown()
}

// fatalLog keeps the reason for a failed start, which the server reports only to its logger.
type fatalLog struct{ err atomic.Pointer[string] }

func (l *fatalLog) Fatalf(format string, v ...any) { l.err.Store(new(fmt.Sprintf(format, v...))) }
func (*fatalLog) Noticef(string, ...any)           {}
func (*fatalLog) Warnf(string, ...any)             {}
func (*fatalLog) Errorf(string, ...any)            {}
func (*fatalLog) Debugf(string, ...any)            {}
func (*fatalLog) Tracef(string, ...any)            {}

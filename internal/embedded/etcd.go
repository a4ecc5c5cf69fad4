package embedded

import (
	"context"
	"fmt"
	"net/url"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
)

// Etcd is a cluster of one member.
type Etcd struct {
	etcd   *embed.Etcd
	addr   string
	client *clientv3.Client
	once   sync.Once
}

// StartEtcd keeps its data in dir, and listens on unix:///PATH or http://HOST:PORT.
func StartEtcd(ctx context.Context, listenURL, dir string) (*Etcd, error) {
	listen, err := url.Parse(listenURL)
	if err != nil {
		return nil, fmt.Errorf("start etcd: %w", err)
	}
	cfg := embed.NewConfig()
	cfg.Dir = dir
	cfg.ListenClientUrls = []url.URL{*listen}
	cfg.AdvertiseClientUrls = []url.URL{{Scheme: "http", Host: "localhost:0"}}
	cfg.ListenPeerUrls = nil
	cfg.EnableGRPCGateway = false
	// A lone member always wins its election, so there is no point in waiting for it.
	cfg.TickMs, cfg.ElectionMs = 10, 50
	cfg.AutoCompactionMode, cfg.AutoCompactionRetention = embed.CompactorModePeriodic, "10m"
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	e, err := embed.StartEtcd(cfg)
	if err != nil {
		return nil, fmt.Errorf("start etcd: %w", err)
	}
	select {
	case <-e.Server.ReadyNotify():
	case <-ctx.Done():
		e.Close()
		return nil, fmt.Errorf("start etcd: %w", ctx.Err())
	}
	if listen.Scheme == "http" {
		listenURL = "http://" + e.Clients[0].Addr().String()
	}
	return &Etcd{etcd: e, addr: listenURL, client: v3client.New(e.Server)}, nil
}

// Addr is the endpoint for clients, as a URL.
func (e *Etcd) Addr() string { return e.addr }

// Client talks to the server without a socket.
func (e *Etcd) Client() *clientv3.Client { return e.client }

// Close stops the server.
func (e *Etcd) Close() {
	e.once.Do(func() {
		_ = e.client.Close()
		e.etcd.Close()
	})
}

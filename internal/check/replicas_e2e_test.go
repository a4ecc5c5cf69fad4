//go:build e2e

package check

import (
	"fmt"
	"net"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/testkit"
)

func TestTheStreamsCopiesAreCounted(t *testing.T) {
	t.Parallel()
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	free.Close()
	servers := map[string]*server.Server{}
	for i, name := range []string{"a", "b", "c"} {
		options := &server.Options{
			ServerName: name, Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(),
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: server.RANDOM_PORT}, Routes: server.RoutesFromStr(fmt.Sprint("nats://", free.Addr())),
		}
		if i == 0 {
			options.Cluster.Port = free.Addr().(*net.TCPAddr).Port
		}
		s := must(server.NewServer(options))
		s.Start()
		t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
		servers[name] = s
	}
	cfg := config.Default()
	await := func(result api.CheckResult, words string) {
		t.Helper()
		testkit.Eventually(t, words, func() error {
			cfg.NATS.URL = servers["a"].ClientURL()
			b, err := bus.Connect(t.Context(), cfg.NATS, "test", zerolog.Nop())
			if err != nil {
				return err
			}
			b.Close()
			return only(t.Context(), cfg, "replicas").Has("replicas", result, words)
		})
	}
	await(isWarning, "the stream has one copy")
	cfg.NATS.Replicas = 3
	await(isOK, "asks: 3")
	servers["c"].Shutdown()
	await(isWarning, "copy on c is offline")
}

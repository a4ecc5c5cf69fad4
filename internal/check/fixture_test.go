package check

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/check/checktest"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
)

const (
	isOK      = api.CheckOK
	isWarning = api.CheckWarning
	isFailed  = api.CheckFailed
	isSkipped = api.CheckSkipped
	nobody    = "127.0.0.1:1"
)

func must[T any](value T, err error) T { return registrytest.Must(value, err) }

// installation is real servers, with no process yet.
type installation struct {
	config.Config
	t        *testing.T
	registry *registrytest.Registry
}

func newInstallation(t *testing.T) *installation {
	t.Parallel()
	in := &installation{Config: config.Default(), t: t, registry: registrytest.Start(t)}
	in.NATS, in.Etcd, in.Registry = testkit.NATS(t), testkit.Etcd(t), in.registry.Config
	return in
}

// start has processes answer with the settings as they are now, and returns the first.
func (in *installation) start(names ...string) Process {
	var started []Process
	for _, name := range names {
		p := Process{Name: name, Config: in.Config, Bus: in.connect(), Store: must(state.Open(in.Etcd))}
		in.t.Cleanup(p.Store.Close)
		if err := p.Answer(in.t.Context()); err != nil {
			in.t.Fatal(err)
		}
		must(p.Bus.Server(in.t.Context())) // NATS then has the subscriptions
		started = append(started, p)
	}
	return started[0]
}

func (in *installation) connect() *bus.Bus {
	b := must(bus.Connect(in.t.Context(), in.NATS, "test", zerolog.Nop()))
	in.t.Cleanup(b.Close)
	return b
}

func (in *installation) consume(stages ...events.Stage) {
	b := in.connect()
	for _, stage := range stages {
		must(b.Consume(in.t.Context(), stage, []string{bus.AllEvents}))
	}
}

func (in *installation) direct() checktest.Report { return Direct(in.t.Context(), in.Config, "") }

func (in *installation) jetStream() jetstream.JetStream {
	conn := must(nats.Connect(in.NATS.URL))
	in.t.Cleanup(conn.Close)
	return must(jetstream.New(conn))
}

func (in *installation) etcd() *clientv3.Client {
	client := must(clientv3.New(clientv3.Config{Endpoints: in.Etcd.Endpoints, Logger: zap.NewNop()}))
	in.t.Cleanup(func() { _ = client.Close() })
	return client
}

// only runs one check, as a command would.
func only(ctx context.Context, cfg config.Config, name string) checktest.Report {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	i := place(api.Check{Name: name})
	return commandSite(ctx, cfg, "").runAll(ctx, checks[i:i+1])
}

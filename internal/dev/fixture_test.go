package dev_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/rs/zerolog"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.yaml.in/yaml/v3"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/dev"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/testkit"
)

// fatalWorkers is a setting under which the test's seeder does not start.
const fatalWorkers = 13

func TestMain(m *testing.M) {
	if len(os.Args) == 7 && os.Args[1] == "serve" {
		serve(os.Args[2], os.Args[4])
		return
	}
	m.Run()
}

// serve stands in for `slipway serve`, which this package may not import. The tests in test/ run the real one.
func serve(process, configFile string) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	log := zerolog.New(os.Stderr)
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "SLIPWAY_") {
			log.Fatal().Msg("inherited " + variable)
		}
	}
	cfg := must(config.Load(configFile, config.Config{}))
	must(0, cfg.Validate())
	if cfg.Workers == fatalWorkers && process == "seeder" {
		log.Fatal().Msg("an unlucky number of workers")
	}
	etcd := must(clientv3.New(clientv3.Config{Endpoints: cfg.Etcd.Endpoints}))
	must(etcd.Get(ctx, "key"))
	fmt.Fprintln(os.NewFile(3, "ready"), "ready")
	<-ctx.Done()
	log.Info().Msg("stopped in good order")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func options(t *testing.T) dev.Options {
	return dev.Options{Dir: t.TempDir(), Listen: "127.0.0.1:0"}
}

func writeFile(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "file")
	must(0, os.WriteFile(file, []byte(text), 0o600))
	return file
}

// run is a dev that is ready. Read out and err only after stop.
type run struct {
	dir      string
	out, err bytes.Buffer
	stop     func()
}

func start(t *testing.T, o dev.Options) *run {
	t.Helper()
	r := &run{dir: o.Dir}
	o.Out, o.Err = &r.out, &r.err
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		defer cancel()
		if err := dev.Run(ctx, o); err != nil {
			t.Error(err)
		}
	})
	r.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(r.stop)
	testkit.Eventually(t, api.DevFile, func() error {
		if ctx.Err() != nil {
			t.FailNow()
		}
		_, err := os.Stat(filepath.Join(o.Dir, api.DevFile))
		return err
	})
	return r
}

func (r *run) info() (info api.Dev) {
	must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(r.dir, api.DevFile))), &info))
	return info
}

func (r *run) settings() (cfg config.Config) {
	must(0, yaml.Unmarshal(must(os.ReadFile(filepath.Join(r.dir, "generated.yaml"))), &cfg))
	return cfg
}

func wantBadInput(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || fault.Of(err).Reason != fault.InvalidRequest || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want bad input that says %q", err, text)
	}
}

package stage

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/check"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/metrics"
	"github.com/slipway-ml/slipway/internal/scope"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/tracing"
	"github.com/slipway-ml/slipway/internal/version"
)

// Service is one of the four processes. It calls ready once, and serves until ctx ends.
type Service func(ctx context.Context, env Env, ready func()) error

// Serve connects a process to etcd and NATS, waiting for them if they are not up yet, and runs it.
func Serve(ctx context.Context, cfg config.Config, process string, logs io.Writer, service Service, ready func()) error {
	level, err := zerolog.ParseLevel(cfg.LogLevel)
	if err != nil {
		return fmt.Errorf("logLevel must be debug, info, warn or error, not %q", cfg.LogLevel)
	}
	log := zerolog.New(zerolog.SyncWriter(logs)).Level(level).With().Timestamp().Str("process", process).Int("pid", os.Getpid()).Logger()
	env := Env{Config: cfg, Log: log}
	stopTracing, err := tracing.Start(ctx, cfg.Tracing, process, log)
	if err != nil {
		return err
	}
	defer stopTracing()
	watched := newMonitor(env, process)
	stopMetrics, err := metrics.Serve(ctx, cfg.Metrics, watched, log)
	if err != nil {
		return err
	}
	defer stopMetrics()

	if env.Store, err = state.Open(cfg.Etcd); err != nil {
		return err
	}
	defer env.Store.Close()
	watched.show(env)
	if connected, err := await(ctx, log, func() (err error) {
		env.Bus, err = bus.Connect(ctx, cfg.NATS, "slipway-"+process, log)
		return err
	}); !connected {
		return err
	}
	defer env.Bus.Close()
	if err := (check.Process{Name: process, Config: cfg, Bus: env.Bus, Store: env.Store}).Answer(ctx); err != nil {
		return err
	}
	watched.show(env)
	if connected, err := await(ctx, log, func() error { return env.Store.Ping(ctx) }); !connected {
		return err
	}
	if env.Scope, err = scope.Open(ctx, cfg, log); err != nil {
		return err
	}
	defer env.Scope.Close()
	env.signalOnGain(ctx, watched.stage)
	err = yielding(service)(ctx, env, func() {
		log.Info().Str("version", version.String()).Msg("started")
		watched.started.Store(true)
		ready()
	})
	if ctx.Err() != nil {
		log.Info().Msg("stopped")
		return nil
	}
	return err
}

// await tries until connect succeeds, fails for good, or ctx ends, which is no error.
func await(ctx context.Context, log zerolog.Logger, connect func() error) (connected bool, err error) {
	for {
		if err := connect(); err == nil || fault.Of(err).Kind == fault.KindPermanent {
			return err == nil, err
		} else if ctx.Err() == nil {
			log.Warn().Err(err).Msg("waiting to connect")
		}
		if !Sleep(ctx, retryPause) {
			return false, nil
		}
	}
}

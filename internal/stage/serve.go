package stage

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/scope"
	"github.com/slipway-ml/slipway/internal/state"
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
	store, err := state.Open(cfg.Etcd)
	if err != nil {
		return err
	}
	defer store.Close()
	env := Env{Config: cfg, Store: store, Log: log}
	for {
		if err = store.Ping(ctx); err == nil {
			env.Bus, err = bus.Connect(ctx, cfg.NATS, "slipway-"+process, log)
		}
		if err == nil {
			break
		}
		if fault.Of(err).Kind == fault.KindPermanent {
			return err
		}
		if ctx.Err() == nil {
			log.Warn().Err(err).Msg("waiting to connect")
		}
		if !Sleep(ctx, retryPause) {
			return nil
		}
	}
	defer env.Bus.Close()
	if env.Scope, err = scope.Open(ctx, cfg, log); err != nil {
		return err
	}
	defer env.Scope.Close()
	err = service(ctx, env, func() {
		log.Info().Str("version", version.String()).Msg("started")
		ready()
	})
	if ctx.Err() != nil {
		log.Info().Msg("stopped")
		return nil
	}
	return err
}

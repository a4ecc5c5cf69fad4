package check

import (
	"context"
	"sync"

	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/state"
)

// Process is one of the four, with its connections.
type Process struct {
	Name   string
	Config config.Config
	Bus    *bus.Bus
	Store  *state.Store
}

// Run checks the whole installation from this process, and what a namespace needs if one is named.
func (p Process) Run(ctx context.Context, namespace string) []api.Check {
	return p.site(ctx, namespace).report(ctx)
}

// Direct is [Process.Run] for a command that has only the settings. It runs what it can of the checks of each process that does not answer.
func Direct(ctx context.Context, cfg config.Config, namespace string) []api.Check {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	return commandSite(ctx, cfg, namespace).report(ctx)
}

// commandSite connects when a check first needs to, and until ctx ends.
func commandSite(ctx context.Context, cfg config.Config, namespace string) *site {
	return newSite(ctx, cfg, "", namespace, func() (*bus.Bus, error) {
		b, err := bus.Dial(cfg.NATS, "slipway-check", zerolog.Nop())
		if err == nil {
			context.AfterFunc(ctx, b.Close)
		}
		return b, err
	}, func() (*state.Store, error) {
		store, err := state.Open(cfg.Etcd)
		if err == nil {
			context.AfterFunc(ctx, store.Close)
		}
		return store, err
	})
}

// site is where checks run, for one report.
type site struct {
	config.Config
	// process is empty for a command.
	process, namespace string
	// bus is nil, with the reason, unless NATS has just answered.
	bus   func() (*bus.Bus, error)
	store func() (*state.Store, error)
	// running lists the processes that answer over the bus.
	running   func() ([]instance, error)
	cluster   *cluster.Cluster
	noCluster error
}

func (p Process) site(ctx context.Context, namespace string) *site {
	return newSite(ctx, p.Config, p.Name, namespace, func() (*bus.Bus, error) { return p.Bus, nil }, func() (*state.Store, error) { return p.Store, nil })
}

func newSite(ctx context.Context, cfg config.Config, process, namespace string, dial func() (*bus.Bus, error), open func() (*state.Store, error)) *site {
	s := &site{Config: cfg, process: process, namespace: namespace, store: sync.OnceValues(open)}
	s.bus = sync.OnceValues(func() (*bus.Bus, error) {
		b, err := dial()
		if err == nil {
			_, err = b.Server(ctx)
		}
		if err != nil {
			return nil, err
		}
		return b, nil
	})
	s.running = sync.OnceValues(func() ([]instance, error) { return s.rollCall(ctx) })
	if cfg.Target == config.TargetKubernetes {
		s.cluster, s.noCluster = cluster.Open(cfg.Kubernetes)
	}
	return s
}

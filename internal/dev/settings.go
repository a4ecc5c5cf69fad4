package dev

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/registry"
)

const (
	planner      = "planner"
	registryUser = "slipway"
)

func fullScale(given map[string]int) (map[string]int, error) {
	scale := map[string]int{planner: 1, "builder": 1, "seeder": 1, "deployer": 1}
	for _, process := range slices.Sorted(maps.Keys(given)) {
		count := given[process]
		switch {
		case scale[process] == 0:
			return nil, badInput("--scale %s: the processes are planner, builder, seeder and deployer", process)
		case count < 0:
			return nil, badInput("--scale %s=%d: the number must not be negative", process, count)
		case count == 0 && process == planner:
			return nil, badInput("--scale planner=0: the planner serves the API, so at least one must run")
		}
		scale[process] = count
	}
	return scale, nil
}

// loadConfig applies dev's defaults, the file, the environment and the flags,
// in that order. api.listen and registry.address stay empty if none sets them.
func loadConfig(o Options) (config.Config, error) {
	base := config.Default()
	base.DataDir = filepath.Join(o.Dir, "data")
	base.RetryFor, base.ShutdownGrace = 30*time.Second, 2*time.Second
	base.API.Listen = ""
	base.Registry.PlainHTTP = o.Registry != ""
	base.Sources.FileRoots = []string{"/"}
	base.Sources.AllowAddresses = []string{
		"127.0.0.0/8", "::1/128", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7",
	}
	cfg, err := config.ForServer(o.ConfigFile, base)
	if err != nil {
		return cfg, badInput("%w", err)
	}
	cfg.API.Listen = cmp.Or(o.Listen, cfg.API.Listen)
	cfg.Registry.Address = cmp.Or(o.Registry, cfg.Registry.Address)
	cfg.Workers = cmp.Or(o.Workers, cfg.Workers)
	cfg.RetryFor = cmp.Or(o.RetryFor, cfg.RetryFor)
	if o.Kubeconfig != "" {
		cfg.Target = config.TargetKubernetes
		if cfg.Kubernetes.Kubeconfig, err = filepath.Abs(o.Kubeconfig); err == nil {
			_, err = os.Stat(o.Kubeconfig)
		}
		if err != nil {
			return cfg, badInput("--kubeconfig: %w", err)
		}
	}
	return cfg, checkConfig(cfg)
}

func checkConfig(cfg config.Config) error {
	if cfg.Target == config.TargetKubernetes && cfg.Registry.Address == "" {
		return badInput("a cluster cannot pull from the embedded registry; pass --registry HOST:PORT, which this host and the nodes both reach")
	}
	if strings.Contains(cfg.Registry.Address, "://") || strings.Contains(cfg.Registry.Address, "@") {
		return badInput("--registry takes HOST:PORT, with no scheme or password; set registry.username and registry.password in --config")
	}
	if cfg.API.Listen != "" {
		if _, _, err := splitAddress(cfg.API.Listen); err != nil {
			return badInput("--listen %q is not HOST:PORT, such as %s", cfg.API.Listen, defaultListen)
		}
	}
	if listen := cfg.Metrics.Listen; listen != "" && !strings.HasSuffix(listen, ":0") {
		return badInput("metrics.listen is %s, and the four processes cannot share a port; give port 0, and each logs the one that it took", listen)
	}
	if cfg.Registry.Address == "" {
		cfg.Registry = embeddedRegistry(cfg.Registry, "localhost", "token")
	}
	if err := cfg.Validate(); err != nil {
		return badInput("%w", err)
	}
	if _, err := registry.New(cfg.Registry, netguard.Open()); err != nil {
		return badInput("%w", err)
	}
	return nil
}

// withEndpoints points the children at this run's servers, whatever the settings name.
func withEndpoints(cfg config.Config, id identity, etcd string, scale map[string]int) config.Config {
	cfg.API.Listen, cfg.API.Token, cfg.API.SharePort = id.Listen, id.Token, scale[planner] > 1
	cfg.API.TLS = config.ServerTLS{}
	cfg.NATS = config.NATS{URL: "nats://" + id.Token + "@" + id.NATS, Replicas: 1, MaxAge: cfg.NATS.MaxAge}
	cfg.Etcd = config.Etcd{Endpoints: []string{etcd}, Prefix: cfg.Etcd.Prefix, LeaseTTL: cfg.Etcd.LeaseTTL}
	if id.OwnRegistry {
		cfg.Registry = embeddedRegistry(cfg.Registry, id.Registry, id.Token)
	}
	return cfg
}

// embeddedRegistry keeps of the settings only those that are not about another registry's address or login.
func embeddedRegistry(given config.Registry, address, token string) config.Registry {
	return config.Registry{
		Address: address, PlainHTTP: true, Username: registryUser, Password: token,
		PlainHosts: given.PlainHosts, Naming: given.Naming, Shared: given.Shared,
	}
}

// writeConfig avoids the name config.yaml, which may be the user's own file.
func writeConfig(dir string, cfg config.Config) (string, error) {
	data, err := yaml.Marshal(cfg)
	if err != nil {
		return "", err
	}
	file := filepath.Join(dir, "generated.yaml")
	return file, writePrivate(file, append([]byte("# Written by `slipway dev` at each start. Change settings with --config.\n"), data...))
}

func writeJSON[T any](file string, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return writePrivate(file, append(data, '\n'))
}

func writePrivate(file string, data []byte) error {
	return renameio.WriteFile(file, data, 0o600, renameio.WithTempDir(filepath.Dir(file)), renameio.IgnoreUmask())
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cli"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/services/builder"
	"github.com/slipway-ml/slipway/services/deployer"
	"github.com/slipway-ml/slipway/services/planner"
	"github.com/slipway-ml/slipway/services/seeder"
)

var processes = map[string]stage.Service{
	"planner":  planner.Run,
	"builder":  builder.Run,
	"seeder":   seeder.Run,
	"deployer": deployer.Run,
}

// serveFlags override the settings file and the environment.
type serveFlags struct {
	file    string
	readyFD int
	set     config.Config
}

func serveCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve PROCESS",
		Short: "Run the planner, builder, seeder or deployer against your own NATS and etcd",
		Long: `Run one of the four processes. Each is stateless: to scale a stage, run more of it.

Settings come from --config, then from variables such as SLIPWAY_NATS_URL, then from flags.
Here --token is the token that the planner's API is to accept (api.token).`,
		Example: `  slipway serve planner --config slipway.yaml
  slipway serve seeder --nats nats://nats:4222 --etcd etcd:2379 --registry registry.example.com/slipway --workers 4`,
		ValidArgs: slices.Sorted(maps.Keys(processes)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || processes[args[0]] == nil {
				return cli.BadInput(fmt.Errorf("name one process: %s", strings.Join(cmd.ValidArgs, ", ")))
			}
			cfg, err := flags.settings(cmd.Flags())
			if err == nil && args[0] == "planner" && !cfg.API.TakesTokens() {
				err = errors.New("the API needs a token, since a request runs a command: set api.token (SLIPWAY_API_TOKEN), api.tokensFile or api.kubernetesTokens")
			}
			if err != nil {
				return cli.BadInput(err)
			}
			return stage.Serve(cmd.Context(), cfg, args[0], cmd.ErrOrStderr(), processes[args[0]], readyFile(flags.readyFD))
		},
	}
	f, defaults := cmd.Flags(), config.Default()
	f.StringVar(&flags.file, "config", "", configUsage)
	f.IntVar(&flags.set.Workers, "workers", defaults.Workers, "run `N` tasks at once")
	f.DurationVar(&flags.set.RetryFor, "retry-for", defaults.RetryFor, "retry a transient failure for this `DURATION`")
	f.StringVar(&flags.set.NATS.URL, "nats", "", "NATS `URL` (nats.url)")
	f.StringSliceVar(&flags.set.Etcd.Endpoints, "etcd", nil, "etcd `ENDPOINTS` (etcd.endpoints)")
	f.StringVar(&flags.set.Registry.Address, "registry", "", "registry `ADDRESS` (registry.address)")
	f.StringVar(&flags.set.API.Listen, "listen", "", "the planner's `ADDR` (api.listen)")
	f.StringVar(&flags.set.DataDir, "dir", "", "data `DIR` (dataDir)")
	f.StringVar(&flags.set.Kubernetes.Kubeconfig, "kubeconfig", "", "deploy to the cluster in this `FILE`")
	f.IntVar(&flags.readyFD, "ready-fd", 0, "write a line to this file descriptor once ready")
	f.Lookup("ready-fd").Hidden = true // it is between `slipway dev` and its children
	return cmd
}

func (f serveFlags) settings(given *pflag.FlagSet) (config.Config, error) {
	cfg, err := config.ForServer(f.file, config.Default())
	if err != nil {
		return cfg, err
	}
	if given.Changed("workers") {
		cfg.Workers = f.set.Workers
	}
	if given.Changed("retry-for") {
		cfg.RetryFor = f.set.RetryFor
	}
	if given.Changed("etcd") {
		cfg.Etcd.Endpoints = f.set.Etcd.Endpoints
	}
	if given.Changed("kubeconfig") {
		cfg.Target, cfg.Kubernetes.Kubeconfig = config.TargetKubernetes, f.set.Kubernetes.Kubeconfig
	}
	cfg.NATS.URL = cmp.Or(f.set.NATS.URL, cfg.NATS.URL)
	cfg.Registry.Address = cmp.Or(f.set.Registry.Address, cfg.Registry.Address)
	cfg.API.Listen = cmp.Or(f.set.API.Listen, cfg.API.Listen)
	token, _ := given.GetString("token") // the root command's flag
	// The CLI's variable is a last resort: beside other kinds of token it may be a tenant's, and must not become the administrator's.
	if cfg.API.Token = cmp.Or(token, cfg.API.Token); !cfg.API.TakesTokens() {
		cfg.API.Token = os.Getenv("SLIPWAY_TOKEN")
	}
	if cfg.DataDir = cmp.Or(f.set.DataDir, cfg.DataDir); cfg.DataDir == "" {
		home, err := api.DefaultDevDir()
		if err != nil {
			return cfg, fmt.Errorf("there is no data directory: set dataDir, or pass --dir (%w)", err)
		}
		cfg.DataDir = filepath.Join(home, "serve")
	}
	if cfg.DataDir, err = filepath.Abs(cfg.DataDir); err != nil {
		return cfg, err
	}
	return cfg, cfg.Validate()
}

// readyFile returns the function that tells a supervisor that the process is ready.
func readyFile(fd int) func() {
	if fd <= 0 {
		return func() {}
	}
	// A model server must not inherit it.
	syscall.CloseOnExec(fd)
	return func() {
		file := os.NewFile(uintptr(fd), "ready")
		_, _ = file.WriteString("ready\n")
		_ = file.Close()
	}
}

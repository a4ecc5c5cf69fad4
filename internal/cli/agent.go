package cli

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/multimodel"
	"github.com/slipway-ml/slipway/internal/multimodel/agent"
	"github.com/slipway-ml/slipway/internal/multimodel/protocol"
	"github.com/slipway-ml/slipway/internal/source/oci"
	"github.com/slipway-ml/slipway/internal/split"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// agentKeepAlive is shorter than the time for which servers keep an idle connection.
const agentKeepAlive = time.Second

type agentOptions struct {
	agent.Options
	serverPort, systemPort     uint16
	rosterDir, listen, control string
	plainHTTP                  bool
}

func (a *app) agentCommand() *cobra.Command {
	var o agentOptions
	cmd := &cobra.Command{
		Use:    "agent --protocol NAME --server-port PORT --dir DIR --roster-dir DIR",
		Short:  "Load attached models into the server of this pod",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.check(); err != nil {
				return BadInput(err)
			}
			o.Log = zerolog.New(zerolog.SyncWriter(a.errs)).With().Timestamp().Str("process", "agent").Logger()
			return o.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&o.Protocol), "protocol", "", "the load protocol's `NAME`")
	flags.Uint16Var(&o.serverPort, "server-port", 0, "the server's `PORT`")
	flags.Uint16Var(&o.systemPort, "system-port", 0, "its system `PORT`, for a protocol that has one")
	flags.StringVar(&o.ReadyPath, "ready-path", "", "the `PATH` that answers once the server is ready")
	flags.StringVar(&o.Dir, "dir", "", "the `DIR` that is shared with the server")
	flags.StringVar(&o.Store, "store", "", "the `DIR` of the namespace's store")
	flags.StringVar(&o.rosterDir, "roster-dir", "", "the `DIR` that holds the roster and the key")
	flags.StringVar(&o.listen, "listen", ":9080", "the `ADDRESS` for the server's traffic")
	flags.StringVar(&o.control, "control", ":9082", "the `ADDRESS` for rosters, status and readiness")
	flags.IntVar(&o.Concurrency, "concurrency", 4, "fetch or load `N` models at once")
	flags.DurationVar(&o.Timeout, "timeout", 10*time.Minute, "the `DURATION` that one fetch or load may take")
	flags.BoolVar(&o.plainHTTP, "plain-http", false, "the registry has no TLS")
	return cmd
}

func (o agentOptions) check() error {
	needs := protocol.SetupOf(spec.ServiceSpec{MultiModel: &spec.MultiModel{Protocol: o.Protocol}}, o.Dir, "")
	switch {
	case !slices.Contains(spec.LoadProtocols(), o.Protocol):
		return fmt.Errorf("--protocol takes one of %v", spec.LoadProtocols())
	case o.serverPort == 0 || o.rosterDir == "" || !filepath.IsAbs(o.Dir):
		return errors.New("agent needs --server-port, --roster-dir, and an absolute path as --dir")
	case needs.SystemPortVariable != "" && o.systemPort == 0:
		return fmt.Errorf("--protocol %s needs --system-port", o.Protocol)
	case o.Concurrency < 1 || o.Timeout <= 0:
		return errors.New("--concurrency and --timeout must be more than 0")
	}
	return nil
}

func (o agentOptions) run(ctx context.Context) error {
	o.Server, o.System = fmt.Sprintf("http://127.0.0.1:%d", o.serverPort), fmt.Sprintf("http://127.0.0.1:%d", o.systemPort)
	o.Pull = o.pull
	// The repository is there before a port opens, so a server that waits for one finds it.
	replica := agent.New(o.Options)
	control := agent.NewControl(replica, o.rosterDir)
	traffic, err := new(net.ListenConfig).Listen(ctx, "tcp", o.listen)
	if err != nil {
		return err
	}
	defer traffic.Close()
	orders, err := new(net.ListenConfig).Listen(ctx, "tcp", o.control)
	if err != nil {
		return err
	}
	o.Log.Info().Stringer("listen", traffic.Addr()).Stringer("control", orders.Addr()).Msg("listening")
	errorLog := log.New(o.Log, "", 0)
	forwarder := split.NewForwarder(split.Options{KeepAlive: agentKeepAlive, ErrorLog: errorLog})
	defer forwarder.Close()

	// All else lasts until the proxy's last connection has ended.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	tasks, ctx := errgroup.WithContext(ctx)
	controlServer := split.NewServer(control.Handler().ServeHTTP, errorLog)
	tasks.Go(func() error { replica.Run(running); return nil })
	tasks.Go(func() error { control.Follow(running); return nil })
	tasks.Go(func() error {
		if err := controlServer.Serve(orders); running.Err() == nil {
			return err
		}
		return nil
	})
	tasks.Go(func() error {
		err := split.Serve(ctx, traffic, replica.Proxy(forwarder), 0, errorLog)
		stop()
		return errors.Join(err, controlServer.Close())
	})
	return tasks.Wait()
}

// pull reads a weights image as fetch would. Credentials are read each time, since a mounted Secret may change.
func (o agentOptions) pull(ctx context.Context, e multimodel.Entry, dir string) error {
	fetch := fetchOptions{uri: "oci://" + e.Image, dir: dir, digest: e.Digest, idleTimeout: time.Minute}
	if o.plainHTTP {
		host, _, _ := strings.Cut(e.Image, "/")
		fetch.settings = []string{plainHosts(host)}
	}
	f, err := fetch.fetcher()
	if err != nil {
		return err
	}
	// The agent does the waiting, with the reason in its status and its slot given up.
	f.engine.Patience = 0
	f.engine.Log = func(line string) { o.Log.Info().Str("model", e.ServedName).Msg(line) }
	_, err = f.fetch(ctx)
	return err
}

// plainHosts is the setting that allows the image's registry no TLS, at the address that nodes know and at the one that pods do.
func plainHosts(host string) string {
	direct, _, _ := strings.Cut(os.Getenv(config.RegistryAddressVariable), "/")
	return oci.PlainHTTPVariable + "=" + strings.Join([]string{host, direct, os.Getenv(oci.PlainHTTPVariable)}, ",")
}

package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/smoke"
)

func (a *app) smokeCommand() *cobra.Command {
	gate := smoke.Gate{Passed: func() { fmt.Fprintln(a.errs, "The smoke request passed.") }}
	var host, port, listen, request, report string
	cmd := &cobra.Command{
		Use:    "smoke",
		Short:  "Hold a pod out of service until its server has passed rollout.smoke",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := json.Unmarshal([]byte(request), &gate.Request); err != nil {
				return badInputf("--request must be rollout.smoke in JSON: %w", err)
			}
			gate.Server = net.JoinHostPort(host, port)
			listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", listen)
			if err != nil {
				return err
			}
			if err := gate.Run(cmd.Context(), listener); err != nil {
				return errors.Join(withReason(err), writeReport(report, err))
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&host, "host", "127.0.0.1", "the server's `ADDRESS`")
	flags.StringVar(&port, "port", "8080", "the server's `PORT`")
	flags.StringVar(&gate.ReadyPath, "ready-path", "", "wait until this `PATH` answers, not only until the port is open")
	flags.StringVar(&request, "request", "", "rollout.smoke, as `JSON`")
	flags.StringVar(&listen, "listen", "127.0.0.1:0", "answer readiness probes at this `ADDR`")
	flags.StringVar(&report, "report", "", "write a failure to this `FILE`")
	return cmd
}

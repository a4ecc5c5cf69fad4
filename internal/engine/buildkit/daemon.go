package buildkit

import (
	"context"
	"errors"
	"net/http"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/engine"
	"github.com/slipway-ml/slipway/internal/engine/secrets"
	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/upload"
)

// Daemon is the engine for a BuildKit that runs already. Cluster is nil on the local target.
type Daemon struct {
	Config  config.Config
	Cluster *cluster.Cluster
}

var errTimeout = errors.New("the build took too long")

// Build implements [engine.Engine].
func (d Daemon) Build(ctx context.Context, b engine.Build, out engine.Output) (revision.Image, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, b.Steps.Timeout, errTimeout)
	defer cancel()
	var tail steps.Tail
	digest, err := d.build(ctx, b, engine.Output{Progress: out.Progress, Log: func(line string) {
		tail.Add(line)
		out.Log(line)
	}})
	switch step, _ := errors.AsType[*steps.StepError](err); {
	case err == nil:
		return revision.Image{Ref: b.Repository + "@" + digest}, nil
	case errors.Is(context.Cause(ctx), errTimeout):
		err = steps.Timeout(b.Steps.Timeout, tail.String())
	case step != nil && step.ExitCode == steps.Killed:
		err = fault.Permanent(fault.OutOfMemory,
			"%s was killed, most likely for want of memory; have the operator raise the memory limit of the BuildKit daemon at %s%s",
			step.Step, d.Config.Build.Daemon.Address, step.Tail)
	}
	return revision.Image{}, err
}

func (d Daemon) build(ctx context.Context, b engine.Build, out engine.Output) (digest string, err error) {
	run, err := d.runOf(ctx, b, out)
	if err != nil {
		return "", err
	}
	guard, err := netguard.New(d.Config.Sources.AllowAddresses)
	if err != nil {
		return "", err
	}
	// Only the operator's own registry may send the builder anywhere for a token.
	own, foreign := netguard.Open().Transport(), guard.Transport()
	defer own.CloseIdleConnections()
	defer foreign.CloseIdleConnections()

	// Read for each build, since certificates are renewed.
	secure, err := d.Config.Build.Daemon.TLS.Client()
	if err != nil {
		return "", fault.Transient(fault.EngineUnavailable, "build.daemon.tls: %w", err)
	}
	conn, err := Dial(ctx, d.Config.Build.Daemon.Address, secure)
	if err != nil {
		return "", err
	}
	defer conn.Close()

	scratch, err := upload.NewScratch()
	if err != nil {
		return "", err
	}
	defer scratch.Close()
	run.Dir = steps.Dir(scratch.Path)
	if err := run.Write(ctx, b.Context, run.Dir); err != nil {
		return "", err
	}
	return conn.Solve(ctx, run, func(repo steps.Repository) http.RoundTripper {
		if repo.Own {
			return own
		}
		return foreign
	})
}

func (d Daemon) runOf(ctx context.Context, b engine.Build, out engine.Output) (run steps.Run, err error) {
	if run.Recipe, err = steps.Of(ctx, b); err != nil {
		return run, err
	}
	if run.Shared = d.Config.Target == config.TargetKubernetes; run.Shared {
		if err := admitFrontend(run.Recipe, b.Registry); err != nil {
			return run, err
		}
	}
	run.Secrets = map[string][]byte{}
	for _, secret := range b.Steps.Secrets {
		if run.Secrets[secret.ID], err = secrets.Read(ctx, d.Cluster, run.Namespace, secret); err != nil {
			return run, err
		}
	}
	run.Out, run.Login = out, func(ctx context.Context, repo steps.Repository) (registry.Login, error) {
		return b.Registry.Login(ctx, b.For.Ref.Namespace, repo.Name)
	}
	return run, nil
}

package buildkit

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/engine"
	"github.com/slipway-ml/slipway/internal/engine/secrets"
	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/revision"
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

	dir, remove, err := scratchDir(os.TempDir())
	if err != nil {
		return "", fault.Transient(fault.NoSpace, "the builder has nowhere to put the context: %w; give it a writable TMPDIR", err)
	}
	defer remove()
	run.Dir = steps.Dir(dir)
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
	if d.Config.Target == config.TargetKubernetes {
		if err := admitFrontend(run.Recipe, d.Config.Registry); err != nil {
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

var dockersFrontend = regexp.MustCompile(`^docker\.io/docker/dockerfile(-upstream)?$`)

// admitFrontend refuses a tenant's own frontend, which could name any namespace's cache mounts and registry cache.
func admitFrontend(r steps.Recipe, cfg config.Registry) error {
	image, _, _, ok := parser.DetectSyntax([]byte(r.Dockerfile))
	if !ok {
		return nil
	}
	if named, err := reference.ParseNormalizedNamed(image); err == nil {
		isShared := func(prefix string) bool {
			return strings.HasPrefix(named.Name()+"/", path.Join(cfg.Address, prefix)+"/")
		}
		if dockersFrontend.MatchString(named.Name()) || slices.ContainsFunc(cfg.Shared, isShared) {
			return nil
		}
	}
	return fault.Permanent(fault.Forbidden, "the syntax line of %s names the frontend %s, but a daemon that namespaces share runs only "+
		"docker/dockerfile and those under registry.shared; remove the line, or set build.engine to one that runs as a Job", r.Name, image)
}

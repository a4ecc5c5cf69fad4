package inpod

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/slipway-ml/slipway/internal/engine/buildkit"
	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	socket       = "unix://" + WorkDir + "/run/buildkitd.sock"
	startTimeout = 2 * time.Minute
)

// withBuildKit starts a daemon for this one build. The end of the container ends it, so nothing waits for that.
func withBuildKit(ctx context.Context, plan Plan, run steps.Run) (digest string, err error) {
	command, err := daemonCommand(plan)
	if err != nil {
		return "", err
	}
	var said steps.Tail
	mask := steps.NewMask(run.Secrets)
	lines := &steps.Lines{Line: func(line string) { said.Add(mask.Clean(line)) }}
	daemon := exec.Command(command[0], command[1:]...)
	daemon.Stdout, daemon.Stderr, daemon.WaitDelay = lines, lines, time.Second
	if err := daemon.Start(); err != nil {
		return "", fault.Permanent(fault.EngineUnavailable, "BuildKit cannot be started: %w; have the operator check %s.image", err, settingOf(plan))
	}
	defer daemon.Process.Signal(syscall.SIGTERM) //nolint:errcheck // It may have ended.
	ended := make(chan error, 1)
	go func() { ended <- daemon.Wait() }()

	for began := time.Now(); ; {
		conn, err := buildkit.Dial(ctx, socket, nil)
		if err == nil {
			defer conn.Close()
			transport := netguard.Open().Transport()
			return conn.Solve(ctx, run, func(steps.Repository) http.RoundTripper { return transport })
		}
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case end := <-ended:
			lines.Flush()
			advice := "have the operator check " + settingOf(plan) + ".image and " + settingOf(plan) + ".flags"
			if plan.Engine == spec.EngineRootless {
				advice += ", and that the nodes allow user namespaces"
			}
			return "", fault.Permanent(fault.EngineUnavailable, "BuildKit ended as it started (%v); %s%s", end, advice, said)
		case <-time.After(50 * time.Millisecond):
		}
		if time.Since(began) > startTimeout {
			return "", fault.Transient(fault.EngineUnavailable, "BuildKit has not started in %s; check build.job.resources", startTimeout)
		}
	}
}

func settingOf(plan Plan) string {
	if plan.Engine == spec.EngineRootless {
		return "build.rootless"
	}
	return "build.buildkit"
}

func daemonCommand(plan Plan) ([]string, error) {
	command, settings := []string{"buildkitd"}, "/etc/buildkit/buildkitd.toml"
	if plan.Engine == spec.EngineRootless {
		// A pod's /proc is masked, so a step cannot be given one of its own.
		command = []string{"rootlesskit", "buildkitd", "--oci-worker-no-process-sandbox"}
		settings = path.Join(os.Getenv("HOME"), ".config/buildkit/buildkitd.toml")
	} else if entrypoint, err := exec.LookPath("buildkitd-entrypoint"); err == nil {
		// The official image's way to keep the steps within the pod's limits on cgroup v2.
		command[0] = entrypoint
	}
	for i, flag := range plan.Flags {
		if file, ok := strings.CutPrefix(flag, "--config="); ok {
			settings = file
		} else if flag == "--config" && i+1 < len(plan.Flags) {
			settings = plan.Flags[i+1]
		}
	}
	given, err := os.ReadFile(settings)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	merged, parseErr := withPlainHosts(given, plan.PlainHosts())
	if err = errors.Join(err, parseErr); err != nil {
		return nil, fault.Permanent(fault.EngineUnavailable, "%s in %s.image cannot be read: %w", settings, settingOf(plan), err)
	}
	settings = inWorkDir("buildkitd.toml")
	own := []string{"--config=" + settings, "--addr=" + socket, "--root=" + inWorkDir("state")}
	return slices.Concat(command, plan.Flags, own), os.WriteFile(settings, merged, 0o644)
}

// withPlainHosts adds to the image's own settings, such as its mirrors. No client can ask a daemon to pull without TLS.
func withPlainHosts(given []byte, hosts []string) ([]byte, error) {
	settings := map[string]any{}
	if err := toml.Unmarshal(given, &settings); err != nil {
		return nil, err
	}
	table := func(in map[string]any, key string) map[string]any {
		found, ok := in[key].(map[string]any)
		if !ok {
			found = map[string]any{}
			in[key] = found
		}
		return found
	}
	for _, host := range hosts {
		table(table(settings, "registry"), host)["http"] = true
	}
	return toml.Marshal(settings)
}

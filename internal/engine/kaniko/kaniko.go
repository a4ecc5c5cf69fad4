// Package kaniko runs kaniko's executor. That overwrites the root file system, so only a Job's container may call it.
package kaniko

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/renameio/v2"

	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/internal/fault"
)

const (
	executor = "/kaniko/executor"
	// renewEvery is well within the life of a cloud's token. kaniko reads its Docker config at each login.
	renewEvery = 5 * time.Minute
)

// Options are what a pod adds to a recipe.
type Options struct {
	// Flags are the operator's, and Env is the executor's whole environment.
	Flags, Env []string
	// SecretFiles holds, by id, where each secret is mounted.
	SecretFiles map[string]string
}

// Build builds and pushes, and returns the image's digest.
func Build(ctx context.Context, run steps.Run, o Options) (digest string, err error) {
	if err := inPod(); err != nil {
		return "", err
	}
	configDir := filepath.Join(string(run.Dir), "docker")
	if err := writeLogins(ctx, run, configDir); err != nil {
		return "", err
	}
	var renewer sync.WaitGroup
	defer renewer.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	renewer.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(renewEvery):
				_ = writeLogins(ctx, run, configDir) // The earlier ones may still do.
			}
		}
	})

	log := newLog(run.Recipe, steps.NewMask(run.Secrets), run.Out.Log)
	lines := &steps.Lines{Line: log.add}
	cmd := exec.CommandContext(ctx, executor, arguments(run.Recipe, run.Dir, o)...)
	// As in Docker, COPY makes root the owner whatever USER is.
	cmd.Env = slices.Concat([]string{"FF_KANIKO_COPY_AS_ROOT=true"}, o.Env, []string{"DOCKER_CONFIG=" + configDir})
	// A daemon that a step left behind keeps the pipe open.
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = lines, lines, 5*time.Second
	if err := cmd.Start(); err != nil {
		return "", fault.Permanent(fault.EngineUnavailable, "kaniko cannot be started: %w; have the operator check build.kaniko.image", err)
	}
	err = cmd.Wait()
	lines.Flush()
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return "", log.failure(err)
	}
	written, err := os.ReadFile(digestFile(run.Dir))
	return strings.TrimSpace(string(written)), err
}

func inPod() error {
	if os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return fault.Permanent(fault.Unsupported, "kaniko overwrites the root file system, so it runs only in a pod")
	}
	return nil
}

func digestFile(dir steps.Dir) string { return filepath.Join(string(dir), "digest") }

func arguments(r steps.Recipe, dir steps.Dir, o Options) []string {
	// The operator's come first, so that the build's own win.
	args := slices.Concat(o.Flags, []string{
		"--context=" + dir.Context(), "--dockerfile=" + dir.Dockerfile(), "--destination=" + r.Destination + ":" + r.Tag,
		"--digest-file=" + digestFile(dir), "--custom-platform=" + r.Platform, "--log-format=json", "--credential-helpers=",
		// It cannot tell every kind of container from a host.
		"--force",
	})
	each := func(format string, values map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			args = append(args, fmt.Sprintf(format, key, values[key]))
		}
	}
	each("--build-arg=%s=%s", r.Args)
	each("--label=%s=%s", r.Labels)
	each("--secret=id=%s,src=%s", o.SecretFiles)
	for _, host := range r.PlainHosts() {
		args = append(args, "--insecure-registry="+host)
	}
	if r.Target != "" {
		args = append(args, "--target="+r.Target)
	}
	if r.Cache == "" {
		return append(args, "--cache=false")
	}
	args = append(args, "--cache=true", "--cache-repo="+r.Cache)
	if r.Fresh {
		// Every entry is then too old to be used, and is written anew.
		args = append(args, "--cache-ttl=1ns")
	}
	return args
}

// writeLogins gives each repository an entry of its own, since two on one host may have different logins.
func writeLogins(ctx context.Context, run steps.Run, dir string) error {
	auths := map[string]authn.AuthConfig{}
	for _, repo := range run.Repositories {
		login, err := run.Login(ctx, repo)
		if err != nil {
			return err
		}
		parsed, err := name.NewRepository(repo.Name)
		if err != nil {
			return err
		}
		if login.AuthConfig != (authn.AuthConfig{}) {
			auths[parsed.String()] = login.AuthConfig
		}
	}
	data, err := json.Marshal(map[string]any{"auths": auths})
	if err = errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, "config.json"), data, 0o600, renameio.WithTempDir(dir))
}

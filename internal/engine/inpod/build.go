package inpod

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"strings"

	"github.com/slipway-ml/slipway/internal/dockerconfig"
	"github.com/slipway-ml/slipway/internal/engine"
	"github.com/slipway-ml/slipway/internal/engine/kaniko"
	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Build runs the plan in WorkDir, and returns the digest of the image that it pushed.
func Build(ctx context.Context, out engine.Output) (digest string, err error) {
	plan, err := readPlan()
	if err != nil {
		return "", err
	}
	run := steps.Run{Recipe: plan.Recipe, Dir: WorkDir, Secrets: map[string][]byte{}, Login: plan.login, Out: out}
	files := map[string]string{}
	for i, id := range plan.SecretIDs {
		files[id] = path.Join(SecretsDir, SecretFile(i))
		if run.Secrets[id], err = os.ReadFile(files[id]); err != nil {
			return "", err
		}
	}
	if err := trust(plan.CA); err != nil {
		return "", err
	}
	memory := watchMemory("/")
	defer memory.close()
	switch plan.Engine {
	case spec.EngineBuildKit, spec.EngineRootless:
		digest, err = withBuildKit(ctx, plan, run)
	case spec.EngineKaniko:
		digest, err = withKaniko(ctx, plan, run, files)
	default:
		err = fault.Permanent(fault.Unsupported, "the slipway in kubernetes.initImage does not know the engine %s; use an image of this version", plan.Engine)
	}
	switch {
	case err == nil:
		return digest, nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case memory.ranOut():
		return "", outOfMemory(memory.limit(), err)
	}
	return "", err
}

func withKaniko(ctx context.Context, plan Plan, run steps.Run, files map[string]string) (digest string, err error) {
	if !strings.HasPrefix(plan.Platform+"/", "linux/"+runtime.GOARCH+"/") {
		return "", fault.Permanent(fault.Unsupported,
			"kaniko cannot build for %s on a node that is linux/%s; correct build.job.nodeSelector", plan.Platform, runtime.GOARCH)
	}
	return kaniko.Build(ctx, run, kaniko.Options{Flags: plan.Flags, Env: os.Environ(), SecretFiles: files})
}

// trust adds authorities for this process and the engine. Go reads the image's own from their directory as well.
func trust(pem string) error {
	if pem == "" {
		return nil
	}
	given, _ := os.ReadFile(os.Getenv("SSL_CERT_FILE")) // As in Go, a missing file adds none.
	file := inWorkDir("ca.pem")
	return errors.Join(os.WriteFile(file, append([]byte(pem+"\n"), given...), 0o644), os.Setenv("SSL_CERT_FILE", file))
}

// login reads the Secrets anew, since the kubelet keeps their files current.
func (p Plan) login(ctx context.Context, repo steps.Repository) (registry.Login, error) {
	var configs [][]byte
	for _, secret := range p.Logins[repo.Name] {
		config, err := os.ReadFile(path.Join(LoginsDir, secret, LoginFile))
		if err != nil {
			legacy, _ := os.ReadFile(path.Join(LoginsDir, secret, LegacyLoginFile))
			config = fmt.Appendf(nil, `{"auths": %s}`, legacy)
		}
		// As for the kubelet, one that is missing or unusable may be for another image altogether.
		if dockerconfig.Valid(config) {
			configs = append(configs, config)
		}
	}
	client, err := registry.OpenAsUser(p.Registry, p.PlainHosts(), configs)
	if err != nil {
		return registry.Login{}, err
	}
	return client.Login(ctx, p.Namespace, repo.Name)
}

// outOfMemory replaces the error that a kill for want of memory led to. limit is empty if there is none.
func outOfMemory(limit string, err error) error {
	what, tail := "the build", steps.Tail(nil)
	if step, ok := errors.AsType[*steps.StepError](err); ok {
		what, tail = step.Step, step.Tail
	}
	if limit == "" {
		return fault.Transient(fault.OutOfMemory, "%s was killed when its node ran out of memory; set %s%s", what, MemorySetting, tail)
	}
	return fault.Permanent(fault.OutOfMemory, "%s ran out of memory at the limit of %s; raise %s%s", what, limit, MemorySetting, tail)
}

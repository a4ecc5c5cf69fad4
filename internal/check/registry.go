package check

import (
	"context"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/engine/buildkit"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/registry"
)

// registry needs no guard, since every address that it meets is the operator's.
func (s *site) registry() (*registry.Client, error) { return registry.New(s.Registry, netguard.Open()) }

func registryRoundTrip(ctx context.Context, s *site) finding {
	client, err := s.registry()
	if err != nil {
		return failed("%v", err).fix("correct the settings under registry")
	}
	undeleted, err := client.RoundTrip(ctx, s.process)
	if err != nil && ctx.Err() == nil && fault.Of(err).Kind == fault.KindTransient {
		undeleted, err = client.RoundTrip(ctx, s.process) // two checks at once write the same blob, which some registries refuse
	}
	repository := client.Direct(client.SystemRepository(registry.CheckName))
	switch {
	case err != nil && fault.Of(err).Kind == fault.KindPermanent:
		return failed("%v", err).fix("give Slipway a login that may push and pull everything under %s; docs/registries.md says how for each registry", s.Registry.Address)
	case err != nil:
		return failed("%s cannot be written and read: %v", repository, err).
			fix("check registry.address and registry.plainHTTP, and that the network lets this process reach the registry")
	case undeleted != nil:
		return warning("pushed to %s and pulled, but what was pushed cannot be deleted: %v", repository, undeleted).
			fix("allow deletion in the registry and to Slipway's login, or housekeeping frees no uploads or logs there")
	}
	return ok("pushed to %s, pulled and deleted", repository)
}

func initImage(ctx context.Context, s *site) finding {
	if s.Kubernetes.InitImage == "" {
		return failed("kubernetes.initImage is not set, so no pod can fetch weights").fix("set it to Slipway's own image")
	}
	return s.image(ctx, "kubernetes.initImage", s.Kubernetes.InitImage)
}

// image looks for one that a setting names, and that nodes must pull.
func (s *site) image(ctx context.Context, setting, image string) finding {
	client, err := s.registry()
	if err != nil {
		return skipped("the registry's settings are wrong")
	}
	platform := s.Kubernetes.Platform
	if s.process != Builder && s.cluster != nil {
		platform, _ = s.cluster.Platform(ctx) // without it, any will do
	}
	if platform == "" {
		_, err = client.AsOperator().Digest(ctx, "", image)
	} else {
		_, err = client.AsOperator().Pin(ctx, "", image, platform)
	}
	if err == nil {
		return ok("%s exists", image)
	}
	if f := fault.Of(err); !client.Owns(image) && (f.Kind != fault.KindPermanent || f.Reason == fault.RegistryDenied) {
		return warning("%s (%s) is in another registry, which Slipway cannot read; the nodes may", image, setting).
			fix("check its name, and that a node can pull it; `slipway check -n NAMESPACE` has one pull the init image")
	}
	return failed("%s: %v", setting, err).fix("push the image, or correct %s", setting)
}

func engines(ctx context.Context, s *site) finding {
	if len(s.Engines()) == 0 {
		return skipped("no engine is set up, so no Dockerfile can be built")
	}
	var findings []finding
	if s.Build.Daemon.Address != "" {
		findings = append(findings, daemon(ctx, s.Build.Daemon))
	}
	for _, job := range s.JobEngines() {
		findings = append(findings, s.image(ctx, job.Setting, job.Image))
	}
	if f := worst(findings...); f.result != api.CheckOK || len(findings) == 1 {
		return f
	}
	return ok("the daemon answers, or the image exists, for each of %s", s.Engines())
}

func daemon(ctx context.Context, d config.Daemon) finding {
	secure, err := d.TLS.Client()
	if err != nil {
		return failed("build.daemon.tls: %v", err).fix("name PEM files that the builder can read")
	}
	conn, err := buildkit.Dial(ctx, d.Address, secure)
	if err != nil {
		return failed("%v", err).fix("start buildkitd, and let the network take the builder there")
	}
	defer conn.Close()
	return ok("the BuildKit daemon at %s answers", d.Address)
}

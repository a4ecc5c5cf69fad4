package registry

import (
	"context"
	"os"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/dockerconfig"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
)

// OpenAsUser returns a client for slipway in a tenant's pod, where the platform's registry
// is at addr. It logs in with the given Docker configs and the pod's own, for which it runs no
// helper, or else with the pod's cloud identity. It may read and write whatever those allow.
func OpenAsUser(addr string, plainHTTP []string, dockerConfigs [][]byte) (*Client, error) {
	c := &Client{guarded: netguard.Open().Transport(), naming: naming{separator: "/"}, asUser: true}
	var err error
	if c.direct, err = parseAddress(addr); err == nil {
		var cloudName string
		c.pull, cloudName = podSettings(c.direct)
		c.own, err = c.ownEndpoint(listed(plainHTTP, c.direct.registry.RegistryStr()), cloudName)
	}
	if err != nil {
		return nil, fault.Permanent(fault.InvalidRequest, "the registry cannot be used: %w", err)
	}
	c.own.logins = func(ctx context.Context, repo name.Repository) (authn.Authenticator, error) {
		// The file is read afresh, since the kubelet replaces it.
		return Logins{DockerConfigs: slices.Concat(dockerConfigs, [][]byte{dockerconfig.File()})}.find(ctx, repo)
	}
	c.own.loginHint = "check the Docker config's entry for it, which a pod gets from kubernetes.registrySecret"
	c.own.plainHint = "if it has no TLS, pass --plain-http"
	c.foreign = c.tenantEndpoint(Logins{PlainHTTP: plainHTTP})
	c.foreign.logins = c.own.logins
	c.foreign.identity = identitiesOf(processCredentials(), c.foreign.reach)
	return c, nil
}

// podSettings reads [config.Registry.PodEnv], as far as it is about the registry at direct.
func podSettings(direct address) (pull address, cloudName string) {
	platform, err := parseAddress(os.Getenv(config.RegistryAddressVariable))
	if err != nil || !sameHost(platform.registry.RegistryStr(), direct.registry.RegistryStr()) {
		return direct, ""
	}
	if pull, err = parseAddress(os.Getenv(config.RegistryPullAddressVariable)); err != nil || platform.prefix != direct.prefix {
		pull = direct
	}
	return pull, os.Getenv(config.RegistryIdentityVariable)
}

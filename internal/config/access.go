package config

import (
	"errors"
	"strings"

	"github.com/slipway-ml/slipway/internal/policy"
)

// API is the planner's HTTP server.
type API struct {
	Listen string    `yaml:"listen"`
	TLS    ServerTLS `yaml:"tls"`
	// Token gives access to every namespace.
	Token string `yaml:"token"`
	// TokensFile lists tokens that are confined to namespaces.
	TokensFile string `yaml:"tokensFile"`
	// KubernetesTokens has the cluster say whose any other token is, and what it may do.
	KubernetesTokens bool `yaml:"kubernetesTokens"`
	// SharePort lets several planners on one host listen on the same address.
	SharePort bool `yaml:"sharePort"`
}

// TakesTokens reports whether anyone could be let in.
func (a API) TakesTokens() bool {
	return strings.TrimSpace(a.Token) != "" || a.TokensFile != "" || a.KubernetesTokens
}

// Policy limits what a request may ask for. An empty list of registries or hosts allows all.
type Policy struct {
	HostPaths   policy.HostPaths   `yaml:"hostPaths"`
	Registries  policy.Registries  `yaml:"registries"`
	SourceHosts policy.SourceHosts `yaml:"sourceHosts"`
}

func (c Config) validateAccess() error {
	p := c.Policy
	return errors.Join(c.API.TLS.validate("api.tls"), p.HostPaths.Validate(), p.Registries.Validate(), p.SourceHosts.Validate())
}

package config

import "strings"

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
	HostPaths   []string `yaml:"hostPaths"`
	Registries  []string `yaml:"registries"`
	SourceHosts []string `yaml:"sourceHosts"`
}

func (c Config) validateAccess() error { return c.API.TLS.validate("api.tls") }

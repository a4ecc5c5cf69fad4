package config

import "maps"

// Registry holds built images, uploads and listings.
type Registry struct {
	// Address is HOST[:PORT][/PREFIX]. Each namespace's repositories lie under it.
	Address string `yaml:"address"`
	// PullAddress is the same place as nodes know it, if that differs.
	PullAddress string `yaml:"pullAddress"`
	PlainHTTP   bool   `yaml:"plainHTTP"`
	// PlainHosts lists each other registry, as HOST[:PORT], that may be reached without TLS.
	PlainHosts []string `yaml:"plainHosts"`

	// Username and its password go to Address only. Without them, the Docker
	// config's entry for it does, or else the process's cloud identity.
	Username     string `yaml:"username"`
	Password     string `yaml:"password"`
	PasswordFile string `yaml:"passwordFile"`
	// Identity names the cloud whose identity logs in, where Address's host does not tell.
	Identity string `yaml:"identity"`
	// TokenHosts lists each other HOST[:PORT] to which the registry may send the platform to log in.
	TokenHosts []string `yaml:"tokenHosts"`

	// Naming makes a repository's path from {namespace} and {name}. Empty means "{namespace}/{name}".
	Naming string `yaml:"naming"`
	// Shared lists prefixes under Address, such as "library", that every namespace may read.
	Shared []string `yaml:"shared"`
	// CreateRepositories creates each ECR repository before its first push.
	CreateRepositories bool `yaml:"createRepositories"`
}

// The variables that bring these settings to slipway in a tenant's pod.
const (
	RegistryAddressVariable     = "SLIPWAY_REGISTRY_ADDRESS"
	RegistryPullAddressVariable = "SLIPWAY_REGISTRY_PULL_ADDRESS"
	RegistryIdentityVariable    = "SLIPWAY_REGISTRY_IDENTITY"
)

// PodEnv returns what slipway in a tenant's pod cannot tell from a reference, which is mostly nothing. None of it is secret.
func (r Registry) PodEnv() map[string]string {
	if r.PullAddress == "" && r.Identity == "" {
		return nil
	}
	env := map[string]string{RegistryAddressVariable: r.Address, RegistryPullAddressVariable: r.PullAddress, RegistryIdentityVariable: r.Identity}
	maps.DeleteFunc(env, func(_, value string) bool { return value == "" })
	return env
}

package config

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

// PodEnv returns the settings that slipway needs in a tenant's pod, as variables. None is secret.
func (r Registry) PodEnv() map[string]string {
	env := map[string]string{}
	if r.Identity != "" {
		env["SLIPWAY_REGISTRY_IDENTITY"] = r.Identity
	}
	if r.PullAddress != "" {
		env["SLIPWAY_REGISTRY_ADDRESS"], env["SLIPWAY_REGISTRY_PULL_ADDRESS"] = r.Address, r.PullAddress
	}
	return env
}

package config

// Registry holds built images, uploads and listings.
type Registry struct {
	// Address is HOST[:PORT][/PREFIX]. Each namespace's repositories lie under it.
	Address   string `yaml:"address"`
	PlainHTTP bool   `yaml:"plainHTTP"`
	// Username and Password go to Address only. Without them, the Docker config's entry for it does.
	Username string `yaml:"username"`
	Password string `yaml:"password"`
	// Shared lists prefixes under Address, such as "library", that every namespace may read.
	Shared []string `yaml:"shared"`
}

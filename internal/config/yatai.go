package config

// Yatai is the server from which a Bento comes by its tag.
type Yatai struct {
	// Endpoint and Organization are the defaults for a Secret that names none.
	Endpoint     string `yaml:"endpoint"`
	Organization string `yaml:"organization"`
	// Token registers the builder as a component of Cluster. It downloads nothing for a tenant.
	Token   string `yaml:"token"`
	Cluster string `yaml:"cluster"`
}

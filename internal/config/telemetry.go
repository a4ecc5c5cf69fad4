package config

// Metrics is each process's server for /metrics, /healthz and /livez. It is off without an address.
type Metrics struct {
	Listen string    `yaml:"listen"`
	TLS    ServerTLS `yaml:"tls"`
}

// Tracing sends spans by OTLP. It is off without an endpoint.
type Tracing struct {
	Endpoint    string  `yaml:"endpoint"`
	SampleRatio float64 `yaml:"sampleRatio"`
}

func defaultTracing() Tracing { return Tracing{SampleRatio: 1} }

func (c Config) validateTelemetry() error { return c.Metrics.TLS.validate("metrics.tls") }

package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
)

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

func (c Config) validateTelemetry() error {
	if _, _, err := net.SplitHostPort(c.Metrics.Listen); c.Metrics.Listen != "" && err != nil {
		return fmt.Errorf("metrics.listen must be HOST:PORT or :PORT, not %q", c.Metrics.Listen)
	}
	if ratio := c.Tracing.SampleRatio; !(ratio >= 0 && ratio <= 1) {
		return fmt.Errorf("tracing.sampleRatio must be from 0 to 1, not %g", ratio)
	}
	if c.Tracing.Endpoint != "" {
		u, err := url.Parse(c.Tracing.Endpoint)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
			return errors.New("tracing.endpoint must be a URL such as http://collector:4318, with no password or query; credentials go in OTEL_EXPORTER_OTLP_HEADERS")
		}
	}
	return c.Metrics.TLS.validate("metrics.tls")
}

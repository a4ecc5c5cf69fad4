package config

import (
	"crypto/tls"
	"fmt"
	"sync/atomic"
)

// ServerTLS names a server's PEM files.
type ServerTLS struct {
	CertFile string `yaml:"certFile"`
	KeyFile  string `yaml:"keyFile"`
}

func (t ServerTLS) validate(key string) error {
	if (t.CertFile == "") != (t.KeyFile == "") {
		return fmt.Errorf("%s needs both certFile and keyFile", key)
	}
	return nil
}

// Server returns nil if no file is named. The files are read for each new connection, so a renewal needs no restart.
func (t ServerTLS) Server() (*tls.Config, error) {
	if t == (ServerTLS{}) {
		return nil, nil
	}
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
		if err == nil {
			current.Store(&pair)
		}
		return err
	}
	if err := load(); err != nil {
		return nil, fmt.Errorf("load the TLS files: %w", err)
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		_ = load() // half of a renewal leaves the last whole pair in use
		return current.Load(), nil
	}}, nil
}

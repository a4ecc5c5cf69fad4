package client

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/slipway-ml/slipway/internal/textfile"
)

// Options say how a client proves who it is, and whom it believes.
type Options struct {
	Token string
	// TokenFile takes Token's place. It is read for each call, since a projected token is renewed as it runs out.
	TokenFile string
	// CAFile holds the only authorities that are trusted, in PEM. Without it they are the system's.
	CAFile string
}

func (o Options) token() (string, error) {
	token := o.Token
	if o.TokenFile != "" {
		text, err := readText(o.TokenFile)
		if err != nil {
			return "", fmt.Errorf("read the token: %w", err)
		}
		if token = strings.TrimSpace(text); token == "" {
			return "", fmt.Errorf("%s holds no token", o.TokenFile)
		}
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return "", errors.New("the token contains a control character, or more than one line")
	}
	return token, nil
}

func (o Options) transport() (http.RoundTripper, error) {
	if o.CAFile == "" {
		return http.DefaultTransport, nil
	}
	text, err := readText(o.CAFile)
	if err != nil {
		return nil, fmt.Errorf("read the authority's certificate: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(text)) {
		return nil, fmt.Errorf("%s holds no certificate in PEM, which begins with -----BEGIN CERTIFICATE-----", o.CAFile)
	}
	return &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}, nil
}

func readText(file string) (string, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	return textfile.Decode(data)
}

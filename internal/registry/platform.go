package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/dockerconfig"
	"github.com/slipway-ml/slipway/internal/fault"
)

// knownTokenHosts are where hosted registries have their users log in.
var knownTokenHosts = map[string]string{name.DefaultRegistry: "auth.docker.io", "registry.gitlab.com": "gitlab.com"}

// platformEndpoint is the only one that has the platform's credentials.
func (c *Client) platformEndpoint(cfg config.Registry) (*endpoint, error) {
	e, err := c.ownEndpoint(cfg.PlainHTTP, cfg.Identity)
	if err != nil {
		return nil, err
	}
	if e.logins, err = platformLogins(cfg); err != nil {
		return nil, err
	}
	e.plainHint = "if it has no TLS, set registry.plainHTTP"
	e.loginHint = "check registry.username and registry.password or registry.passwordFile, or the Docker config's entry for it"
	host := c.direct.registry.RegistryStr()
	tokenHosts := append([]string{host, knownTokenHosts[canonicalHost(host)]}, cfg.TokenHosts...)
	e.trustsRealm = func(realm *url.URL) bool {
		return listed(tokenHosts, realm.Host) || realm.Scheme == "https" && strings.EqualFold(realm.Hostname(), hostname(host))
	}
	id := e.identity(c.direct.registry)
	if id != nil {
		id.inUse.Store(true)
	}
	if cfg.CreateRepositories && !id.needsRepositories() {
		return nil, errors.New("registry.createRepositories is for ECR, and registry.address is not an address of ECR: take it out, or set registry.identity to ecr")
	}
	if cfg.CreateRepositories {
		e.creator = &creator{ensure: id.EnsureRepository}
	}
	return e, nil
}

// ownEndpoint reaches the client's address with no guard, and with the process's identity in the named cloud or else the host's.
func (c *Client) ownEndpoint(plainHTTP bool, cloudName string) (*endpoint, error) {
	transport := fixScheme(directTransport(), c.direct.registry, plainHTTP)
	id, err := newIdentity(cloudName, c.direct.registry, transport, processCredentials())
	if err != nil {
		return nil, fmt.Errorf("registry.identity: %w", err)
	}
	if id != nil {
		id.expected = true
	}
	return &endpoint{
		reach:      func(name.Registry) http.RoundTripper { return transport },
		mayBePlain: func(string) bool { return plainHTTP },
		identity:   func(name.Registry) *identity { return id },
		outage:     fault.RegistryUnavailable,
		own:        true,
	}, nil
}

func platformLogins(cfg config.Registry) (logins, error) {
	given := slices.DeleteFunc([]string{cfg.Password, cfg.PasswordFile, cfg.Identity}, func(s string) bool { return s == "" })
	switch {
	case len(given) > 1:
		return nil, errors.New("set only one of registry.password, registry.passwordFile and registry.identity")
	case cfg.Identity != "":
		return anonymous, nil
	case len(given) > 0 && cfg.Username == "":
		return nil, errors.New("the registry's password needs registry.username")
	case cfg.PasswordFile != "":
		file := passwordFile{cfg.Username, cfg.PasswordFile}
		_, err := file.Authorization()
		return func(context.Context, name.Repository) (authn.Authenticator, error) { return file, nil }, err
	case cfg.Username != "":
		return func(context.Context, name.Repository) (authn.Authenticator, error) {
			return &authn.Basic{Username: cfg.Username, Password: cfg.Password}, nil
		}, nil
	}
	return func(ctx context.Context, repo name.Repository) (authn.Authenticator, error) {
		login, err := dockerconfig.Own(ctx, repo)
		if err != nil {
			return nil, fault.Transient(fault.RegistryUnavailable, "%w", err)
		}
		return authenticator(login), nil
	}, nil
}

// passwordFile is read at each use, so that not even a push in progress sends a password that was replaced.
type passwordFile struct{ username, path string }

func (f passwordFile) Authorization() (*authn.AuthConfig, error) {
	data, err := os.ReadFile(f.path)
	password := strings.TrimRight(string(data), "\r\n")
	if err == nil && password == "" {
		err = errors.New(f.path + " is empty")
	}
	if err != nil {
		return nil, fault.Transient(fault.RegistryUnavailable, "registry.passwordFile cannot be read: %w", err)
	}
	return &authn.AuthConfig{Username: f.username, Password: password}, nil
}

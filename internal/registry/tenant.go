package registry

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-ml/slipway/internal/dockerconfig"
	"github.com/slipway-ml/slipway/internal/fault"
)

// Logins are a tenant's, for what lies outside the platform's addresses.
type Logins struct {
	// DockerConfigs are the contents of config.json files. No helper is ever run for them.
	// The entry that fits best is used, but for Push the first config that has one.
	DockerConfigs [][]byte
	// PlainHTTP lists each HOST[:PORT] that may be reached without TLS.
	PlainHTTP []string
	// Ambient adds the user's own Docker config and its helpers, on the local target.
	Ambient bool
	// Push is the one repository there that may be written.
	Push string
}

// As returns the platform's client with a tenant's logins. What it learns by them is its own.
func (c *Client) As(l Logins) *Client {
	tenant := *c
	tenant.push, tenant.foreign = l.Push, c.tenantEndpoint(l)
	return &tenant
}

func (c *Client) tenantEndpoint(l Logins) *endpoint {
	e := &endpoint{
		logins:        l.find,
		outage:        fault.SourceUnavailable,
		loginHint:     "check the name, and the login for it in the namespace's Docker config Secrets, of which imagePullSecrets and build.push.secret come first",
		anonymousHint: "it was asked without credentials, so check the name, or put a Docker config Secret for it in the namespace, as for imagePullSecrets",
		plainHint:     "have the operator list it in registry.plainHosts, or set build.push.plainHTTP if the image is pushed there",
	}
	if l.Ambient {
		e.loginHint = "check the name, or run `docker login` for it again"
		e.anonymousHint = "it was asked without credentials, so check the name, or the entry for it in your Docker config and its credential helper"
	}
	plain := slices.Concat(c.plainHosts, l.PlainHTTP)
	if own := c.direct.registry.RegistryStr(); c.own.mayBePlain(own) {
		plain = append(plain, own)
	}
	e.mayBePlain = func(host string) bool { return listed(plain, host) || isLoopback(host) }
	e.reach = func(registry name.Registry) http.RoundTripper { return secure(c.guarded, registry, e.mayBePlain) }
	return e
}

func (l Logins) find(ctx context.Context, repo name.Repository) (authn.Authenticator, error) {
	groups := [][][]byte{l.DockerConfigs}
	if isRepository(repo, l.Push) {
		// A closer entry in a later config may be one that can only pull.
		groups = slices.Collect(slices.Chunk(l.DockerConfigs, 1))
	}
	for _, configs := range groups {
		login, err := dockerconfig.Find(repo, configs...)
		if err != nil {
			return nil, fault.Permanent(fault.RegistryDenied, "there is no login for %s, since %w: make its Secret anew", repo, err)
		}
		if login != (authn.AuthConfig{}) {
			return authn.FromConfig(login), nil
		}
	}
	if !l.Ambient {
		return authn.Anonymous, nil
	}
	// A broken helper must not keep a public image from being read. A refusal points to it.
	login, _ := dockerconfig.Own(ctx, repo)
	return authenticator(login), nil
}

func listed(hosts []string, host string) bool {
	return slices.ContainsFunc(hosts, func(entry string) bool { return entry != "" && sameHost(entry, host) })
}

// isLoopback hosts need no TLS, since nothing crosses a network. The guard decides whether they may be reached.
func isLoopback(host string) bool {
	addr, _ := netip.ParseAddr(hostname(host))
	return addr.IsLoopback() || strings.EqualFold(hostname(host), "localhost")
}

package oci

import (
	"context"
	"encoding/json"
	"maps"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

// PlainHTTPVariable lists, with commas, each HOST[:PORT] that may be read without TLS.
const PlainHTTPVariable = "SLIPWAY_OCI_PLAIN_HTTP"

const (
	insecureVariable   = "KSERVE_OCI_INSECURE_REGISTRY"
	configFileVariable = "KSERVE_OCI_DOCKER_CONFIG"
)

func mayBePlain(c source.Credentials, host string) bool {
	hostname := (&url.URL{Host: host}).Hostname()
	addr, _ := netip.ParseAddr(hostname)
	all, _ := strconv.ParseBool(c.Get(insecureVariable))
	listed := strings.Split(c.Get(PlainHTTPVariable)+","+c.Get(insecureVariable), ",")
	return all || addr.IsLoopback() || strings.EqualFold(hostname, "localhost") ||
		slices.ContainsFunc(listed, func(entry string) bool { return strings.EqualFold(strings.TrimSpace(entry), host) })
}

// keychain finds the login for one repository.
type keychain struct{ credentials source.Credentials }

func (k keychain) Resolve(target authn.Resource) (authn.Authenticator, error) {
	return k.ResolveContext(context.Background(), target)
}

func (k keychain) ResolveContext(ctx context.Context, target authn.Resource) (authn.Authenticator, error) {
	c := k.credentials
	if login, err := k.search(source.DockerConfigJSON, []byte(c.Get(source.DockerConfigJSON)), target); login != nil || err != nil {
		return login, err
	}
	if !c.Ambient {
		return authn.Anonymous, nil
	}
	config, _ := os.ReadFile(c.Get(configFileVariable)) // Without it, the refusal says what is missing.
	if login, err := k.search(configFileVariable, config, target); login != nil || err != nil {
		return login, err
	}
	return authn.Resolve(ctx, authn.DefaultKeychain, target)
}

// search returns the entry of a Docker config that names the most of target, or
// nil. It runs no credential helper, since the config may be a tenant's.
func (k keychain) search(variable string, config []byte, target authn.Resource) (authn.Authenticator, error) {
	if len(config) == 0 {
		return nil, nil
	}
	var parsed struct {
		Auths map[string]authn.AuthConfig `json:"auths"`
	}
	if json.Unmarshal(config, &parsed) != nil {
		// The cause is left out, since it may quote the config.
		return nil, fault.Permanent(fault.SourceDenied, "the Docker config is malformed; %s", k.credentials.Advice(variable))
	}
	path := strings.TrimPrefix(target.String(), target.RegistryStr()) + "/"
	var login authn.Authenticator
	var longest string
	for _, key := range slices.Sorted(maps.Keys(parsed.Auths)) {
		host, prefix := scopeOf(key)
		entry := parsed.Auths[key]
		if strings.EqualFold(host, target.RegistryStr()) && strings.HasPrefix(path, prefix) && len(prefix) > len(longest) && entry != (authn.AuthConfig{}) {
			login, longest = authn.FromConfig(entry), prefix
		}
	}
	return login, nil
}

// scopeOf reads a key such as ghcr.io/team or https://index.docker.io/v1/. The prefix starts and ends with a slash.
func scopeOf(key string) (host, prefix string) {
	host, path, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://"), "/")
	if host == "docker.io" || host == "registry-1.docker.io" {
		host = name.DefaultRegistry
	}
	if path = strings.Trim(path, "/"); path == "" || path == "v1" || path == "v2" {
		return host, "/"
	}
	return host, "/" + path + "/"
}
